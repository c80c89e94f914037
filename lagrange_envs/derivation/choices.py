"""Every function with cases as one, `Choice`, which is differentiated case by case.

SymPy's own derivatives of Abs, Max and the like bring in impulses and complex parts. Going case by case is right
wherever the expression is continuous, which `checks.py` sees to.
"""

from functools import reduce
from typing import Any

import sympy as sp
from sympy.logic.boolalg import to_nnf

from lagrange_envs.derivation.mechanism import Expression

WITH_CASES = (sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside, sp.Piecewise)


class Choice(sp.Function):
    """`Choice(gap, a, b)` is a where gap > 0, and b elsewhere. The case not taken need not be defined."""

    @classmethod
    def eval(cls, gap: Expression, above: Expression, otherwise: Expression) -> Expression:
        if above == otherwise or (gap.is_number and gap.is_positive):
            return above
        if gap.is_number and gap.is_nonpositive:
            return otherwise
        return None

    def _eval_derivative(self, symbol: sp.Symbol) -> Expression:
        gap, above, otherwise = self.args
        return Choice(gap, above.diff(symbol), otherwise.diff(symbol))


def with_choices(expression: Expression, kept: tuple[type, ...] = ()) -> Expression:
    """The same real function, with `Choice` for every function that has cases, apart from the `kept`."""
    expression = sp.sympify(expression)
    if not expression.has(*WITH_CASES, sp.re, sp.im, sp.conjugate):
        return expression
    if isinstance(expression, sp.Piecewise):
        *cases, (last, _) = expression.args
        result = with_choices(last)
        for value, condition in reversed(cases):
            result = _if(to_nnf(condition), with_choices(value), result)
        return result
    if expression.is_Pow and isinstance(expression.base, sp.Abs) and expression.exp.is_even:  # has no kink
        return with_choices(expression.base.args[0] ** expression.exp, kept)
    args = [with_choices(arg, kept) for arg in expression.args]
    if expression.func in kept:
        return expression.func(*args, evaluate=False)
    match expression:
        case sp.Abs():
            return _by_sign(args[0], args[0], 0, -args[0])
        case sp.sign():
            return _by_sign(args[0], 1, 0, -1)
        case sp.Heaviside():
            return _by_sign(args[0], 1, args[1], 0)
        case sp.Max():
            return reduce(lambda first, second: Choice(second - first, second, first), args)
        case sp.Min():
            return reduce(lambda first, second: Choice(first - second, second, first), args)
        case sp.re() | sp.conjugate():  # SymPy writes these where it cannot tell that x/h is real
            return args[0]
        case sp.im():
            return sp.S.Zero
    return _inside_cases(expression.func(*args))


def _by_sign(value: Expression, positive: Expression, zero: Expression, negative: Expression) -> Expression:
    return Choice(value, positive, Choice(-value, negative, zero))


def _if(condition: Any, holds: Expression, fails: Expression) -> Expression:
    if isinstance(condition, sp.And):
        return reduce(lambda rest, part: _if(part, rest, fails), condition.args, holds)
    if isinstance(condition, sp.Or):
        return reduce(lambda rest, part: _if(part, holds, rest), condition.args, fails)
    if not condition.is_Relational:
        raise ValueError(f"The condition {condition} of a Piecewise must be made of comparisons.")
    below, level, above = (holds if condition.func(side, 0) else fails for side in (-1, 0, 1))
    gap = with_choices(condition.lhs - condition.rhs)
    if level == above:
        return Choice(-gap, below, above)
    return _by_sign(gap, above, level, below)


def _outermost_choices(expression: Expression) -> list[Choice]:
    if isinstance(expression, Choice):
        return [expression]
    return [choice for arg in expression.args for choice in _outermost_choices(arg)]


def _inside_cases(expression: Expression) -> Expression:
    """Moves a product or a root into the cases that it acts on, so that a case of 0 stays 0, and its slopes too.

    Otherwise √x · Heaviside(x) would be NaN · 0 for x < 0, and the slope of √Max(x, 0) would be ∞ · 0.
    """
    if expression.is_Mul:
        # A sum of many choices stays outside, or the cases would multiply.
        choices = [found[0] for found in map(_outermost_choices, expression.args) if len(found) == 1]
    elif expression.is_Pow and not expression.exp.is_Integer:
        if expression.base == 0:  # to the power of a parameter
            return sp.S.Zero
        choices = _outermost_choices(expression.base)
    else:
        return expression
    if not choices:
        return expression
    gap, *cases = choices[0].args
    results = [expression.xreplace({choices[0]: case}) for case in cases]
    if sp.Tuple(*results).has(sp.zoo, sp.nan):  # such as 1/|x| in the case x = 0
        return expression
    return Choice(gap, *map(_inside_cases, results))
