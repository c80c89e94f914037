"""Algebra that is done as each node is made. A function gives a simpler value, or None if it sees none.

None of it changes a result, apart from the sign of a zero, and that a literal 0 times anything is 0: that is what
makes the zeros of a matrix free.
"""

import math
from typing import Any

import numpy as np


def add(a: Any, b: Any) -> Any:
    if _equals(a, 0):
        return b
    if _equals(b, 0):
        return a
    if _is(b, "negative"):
        return a - b.args[0]
    if _is(a, "negative"):
        return b - a.args[0]
    return None


def subtract(a: Any, b: Any) -> Any:
    if _equals(b, 0):
        return a
    if _equals(a, 0):
        return -b
    if _is(b, "negative"):
        return a + b.args[0]
    return None


def multiply(a: Any, b: Any) -> Any:
    for factor, other in ((a, b), (b, a)):
        if _equals(factor, 0):
            return np.float64(0) if isinstance(factor, float) else 0  # NumPy's, so that comparing it gives a mask
        if _equals(factor, 1):
            return other
        if _equals(factor, -1):
            return -other
        if _is(factor, "negative"):  # outermost, where a sum can absorb it
            return -(factor.args[0] * other)
    return None


def divide(a: Any, b: Any) -> Any:
    if _equals(a, 0):
        return np.float64(0)
    if isinstance(b, float) and abs(math.frexp(b)[0]) == 0.5:  # only a power of two has an exact reciprocal
        return a * (1 / b)
    return None


def negative(a: Any) -> Any:
    return a.args[0] if _is(a, "negative") else None


def both(a: Any, b: Any) -> Any:
    for first, second in ((a, b), (b, a)):
        if first is True or first is second:
            return second
        if first is False:
            return np.False_
    return None


def either(a: Any, b: Any) -> Any:
    for first, second in ((a, b), (b, a)):
        if first is False or first is second:
            return second
        if first is True or (_is(first, "not") and first.args[0] is second):
            return np.True_
    return None


def differ(a: Any, b: Any) -> Any:
    for first, second in ((a, b), (b, a)):
        if isinstance(first, bool):
            return ~second if first else second
    return None


def invert(a: Any) -> Any:
    return a.args[0] if _is(a, "not") else None


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    if isinstance(condition, bool):
        return if_true if condition else if_false
    if if_true is if_false or (
        type(if_true) in (bool, int, float) and type(if_false) is type(if_true) and if_true == if_false
    ):
        return if_true
    if if_true is True and if_false is False:
        return condition
    return None


def _equals(value: Any, literal: float) -> bool:
    return type(value) in (int, float) and value == literal


def _is(value: Any, op: str) -> bool:
    return getattr(value, "op", None) == op
