"""Multiplies out the polynomial part of an expression, in symbols, sines and cosines, so that like terms cancel.

What is under a root, in a denominator or inside another function stays as written. Multiplied out it would cancel
nothing, grow quickly and lose digits, and the factors of a narrow bell curve would overflow.
"""

from collections.abc import Callable

import sympy as sp
from sympy.simplify.fu import TR8

from lagrange_envs.derivation.mechanism import Expression


def expanded(expression: Expression) -> Expression:
    return _on_polynomial_part(sp.expand, expression)


def single_harmonics(expression: Expression) -> Expression:
    """Expanded, with products and powers of sines and cosines as sums."""

    def rewrite(polynomial: Expression) -> Expression:
        polynomial = sp.expand(polynomial)
        while (rewritten := sp.expand(TR8(polynomial))) != polynomial:
            polynomial = rewritten
        return polynomial

    return _on_polynomial_part(rewrite, sp.nsimplify(expression, rational=True))


def _on_polynomial_part(rewrite: Callable[[Expression], Expression], expression: Expression) -> Expression:
    masks: dict[Expression, sp.Dummy] = {}

    def masked(part: Expression) -> Expression:
        if part.is_Atom:
            return part
        is_whole_power = part.is_Pow and part.exp.is_Integer and (part.exp > 0 or part.base.is_Atom)
        if is_whole_power or isinstance(part, sp.Add | sp.Mul | sp.sin | sp.cos):
            return part.func(*map(masked, part.args))
        return masks.setdefault(part, sp.Dummy())

    return rewrite(masked(sp.sympify(expression))).xreplace({mask: part for part, mask in masks.items()})
