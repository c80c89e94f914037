"""The table of operations: what each computes, on which kinds, its derivatives, and how it simplifies."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from lagrange_envs.compiler import simplify
from lagrange_envs.compiler.kinds import Kind

REALS = (Kind.REAL,)
NUMBERS = (Kind.INTEGER, Kind.BITS, Kind.REAL)
WHOLE = (Kind.INTEGER, Kind.BITS)
LOGICAL = (Kind.BOOLEAN, Kind.INTEGER, Kind.BITS)
ANY = tuple(Kind)


class Rule(NamedTuple):
    evaluate: Callable[..., Any]
    """On NumPy values. If it is a ufunc, calling that on a node records this operation."""
    accepts: tuple[Kind, ...]
    """Operands are promoted to the first of these that holds them all."""
    partials: tuple[Callable[..., Any], ...] = ()
    """For each leading operand, ∂result/∂operand from (result, *operands). The rest carry no derivative."""
    simplify: Callable[..., Any] | None = None
    gives: Kind | None = None
    """By default, the operands' kind."""


def _one(*values: Any) -> float:
    return 1.0


def _first(value: Any, *hints: Any) -> Any:
    return value


def _squared(a: Any, b: Any) -> Any:
    """A point's squared distance from the origin, but 1 at the origin, where its angle then has a slope of 0."""
    square = a * a + b * b
    return square + (square == 0)


def _shift_right(bits: Any, places: Any) -> Any:
    return np.right_shift(np.asarray(bits).view(np.uint64), np.uint64(places)).view(np.int64)


def _take(lookup: Any, index: Any) -> Any:
    return lookup[1 + np.nan_to_num(index).clip(0, len(lookup) - 2).astype(int)]


RULES = {
    "add": Rule(np.add, NUMBERS, (_one, _one), simplify.add),
    "subtract": Rule(np.subtract, NUMBERS, (_one, lambda y, a, b: -1.0), simplify.subtract),
    "multiply": Rule(np.multiply, NUMBERS, (lambda y, a, b: b, lambda y, a, b: a), simplify.multiply),
    "divide": Rule(np.divide, REALS, (lambda y, a, b: np.divide(1, b), lambda y, a, b: -y * (1 / b)), simplify.divide),
    "negative": Rule(np.negative, NUMBERS, (lambda y, x: -1.0,), simplify.negative),
    # At their kinks these two have a slope of 0, so that a distance can be differentiated where it vanishes.
    "absolute": Rule(np.absolute, REALS, (lambda y, x: 1.0 * (x > 0) - (x < 0),)),
    "sqrt": Rule(np.sqrt, REALS, (lambda y, x: 0.5 * (y > 0) / (y + (y == 0)),)),
    "exp": Rule(np.exp, REALS, (lambda y, x: y,)),
    "log": Rule(np.log, REALS, (lambda y, x: 1 / x,)),
    "sin": Rule(np.sin, REALS, (lambda y, x: np.cos(x),)),
    "cos": Rule(np.cos, REALS, (lambda y, x: -np.sin(x),)),
    "atan2": Rule(np.arctan2, REALS, (lambda y, a, b: b / _squared(a, b), lambda y, a, b: -a / _squared(a, b))),
    "tanh": Rule(np.tanh, REALS, (lambda y, x: 1 - y * y,)),
    "floor": Rule(np.floor, REALS),
    "ceil": Rule(np.ceil, REALS),
    "less": Rule(np.less, NUMBERS, gives=Kind.BOOLEAN),
    "less_equal": Rule(np.less_equal, NUMBERS, gives=Kind.BOOLEAN),
    "equal": Rule(np.equal, ANY, gives=Kind.BOOLEAN),
    "and": Rule(np.bitwise_and, LOGICAL, simplify=simplify.both),
    "or": Rule(np.bitwise_or, LOGICAL, simplify=simplify.either),
    "xor": Rule(np.bitwise_xor, LOGICAL, simplify=simplify.differ),
    "not": Rule(np.logical_not, (Kind.BOOLEAN,), simplify=simplify.invert),
    "shift_left": Rule(np.left_shift, WHOLE),
    "shift_right": Rule(_shift_right, WHOLE),  # fills with zeros
    "to_real": Rule(np.float64, WHOLE, gives=Kind.REAL),
    "to_float32": Rule(lambda x: np.float64(np.float32(x)), REALS, (_one,)),
    # The relative rounding error of the precision in which its operand is computed.
    "resolution": Rule(lambda x: np.finfo(np.result_type(x, 0.0)).eps, REALS),
    # An integer's leading bits as a number in [0, 1), the same to rounding in either precision.
    "fraction": Rule(lambda bits: _shift_right(bits, 12) * 2.0**-52, (Kind.INTEGER,), gives=Kind.REAL),
    # An entry of an array that all envs share: see lookup.py.
    "take": Rule(_take, REALS),
    # Its operand under a new identity, so that a derivative can be taken with respect to this use of it alone.
    "variable": Rule(_first, ANY, (_one,)),
    # Angles that come with a quick way to their sines and cosines: see angles.py.
    "angle": Rule(_first, REALS, (_one,)),
    "turned": Rule(lambda angle, turn: angle + turn, REALS, (_one, _one)),
}
