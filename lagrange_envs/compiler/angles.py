"""Hints that spare compiled code most of its sines and cosines. They change no derivative, and NumPy ignores them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lagrange_envs.compiler.graph import Graph, Node, Number, apply

SMALL_TURN, TINY_TURN = 1 / 4, 1 / 64
"""In radians."""


def turned(angle: Number, turn: Number, usually_within: float) -> Number:
    """`angle + turn`, whose sine and cosine come from rotating those of `angle` while the turn is that small."""
    return apply("turned", angle, turn, detail=usually_within)


def with_sincos(angle: Number, sine: Number, cosine: Number) -> Number:
    """The angle, whose sine and cosine are known to be these. They stay known through branches and loops."""
    return apply("angle", angle, sine, cosine)


def keeping_sincos(angle: Number) -> Number:
    """The angle, with its sine and cosine computed once, here."""
    return with_sincos(*angle_parts(angle)) if Graph.current() else angle


def has_sincos(value: Any) -> bool:
    return isinstance(value, Node) and value.op == "angle"


def angle_parts(angle: Any) -> tuple[Any, ...]:
    """(angle, sine, cosine)."""
    if has_sincos(angle):
        return angle.args
    if not isinstance(angle, Node) and (graph := Graph.current()):
        angle = graph.variable(float(angle))  # or NumPy would round these differently from a kernel
    return angle, np.sin(angle), np.cos(angle)


def across_angles(function: Callable[..., Any], *values: Any) -> Any:
    """`function(*values)`, and if one of them has its sine and cosine, the same function of the sines and cosines."""
    if not any(map(has_sincos, values)):
        return function(*values)
    if all(value is values[0] for value in values) and len(values) > 1:
        return values[0]
    return with_sincos(*map(function, *map(angle_parts, values)))
