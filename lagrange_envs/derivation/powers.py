"""Powers whose slopes are defined where their base is 0."""

import sympy as sp

from lagrange_envs.derivation.choices import with_choices
from lagrange_envs.derivation.mechanism import Expression


class Power(sp.Function):
    """`Power(b, n)` is bⁿ, with the slope n bⁿ⁻¹. SymPy's own is n bⁿ/b, which is 0/0 at b = 0 unless it cancels."""

    def fdiff(self, argindex: int = 1) -> Expression:
        base, exponent = self.args
        if argindex == 1:
            return exponent * Power(base, exponent - 1)
        return self * sp.log(base)


def differentiable(expression: Expression) -> Expression:
    """The same function, with `Choice` for its cases, and `Power` wherever SymPy's slope would not cancel."""

    def is_needed(part: Expression) -> bool:
        return part.is_Pow and not part.exp.is_Integer and (part.base.is_Mul or not part.exp.is_Number)

    return with_choices(expression).replace(is_needed, lambda power: Power(*power.args))
