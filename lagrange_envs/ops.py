"""The functions that equations and tasks are written with.

Each takes floats, NumPy arrays, a kernel's lanes or dual numbers, so one definition serves the compiled
step, its derivatives and plain Python. Write `where(a < b, x, y)` in place of `if`.
"""

import math
from collections.abc import Sequence

import numpy as np

from lagrange_envs.compiler import elementary
from lagrange_envs.compiler.control import where
from lagrange_envs.compiler.dual import Dual, value_of
from lagrange_envs.compiler.lanes import Lanes, Number

__all__ = [
    "Number", "Vector", "ceil", "clip", "cos", "dot", "exp", "floor", "log", "maximum", "minimum", "norm",
    "sin", "sincos", "solve", "sqrt", "where", "wrap",
]  # fmt: skip

Vector = Sequence[Number]


def sincos(angle: Number) -> tuple[Number, Number]:
    if isinstance(angle, float):
        return math.sin(angle), math.cos(angle)
    if isinstance(angle, Dual):
        sine, cosine = sincos(angle.value)
        return Dual(sine, cosine * angle.slope), Dual(cosine, -sine * angle.slope)
    return elementary.sincos(angle) if isinstance(angle, Lanes) else (np.sin(angle), np.cos(angle))


def sin(angle: Number) -> Number:
    return sincos(angle)[0]


def cos(angle: Number) -> Number:
    return sincos(angle)[1]


def sqrt(number: Number) -> Number:
    if isinstance(number, Dual):
        root = sqrt(number.value)
        return Dual(root, where(root > 0, number.slope / (2 * root), 0.0))
    return number.call("sqrt", number) if isinstance(number, Lanes) else np.sqrt(number)


def exp(number: Number) -> Number:
    if isinstance(number, Dual):
        power = exp(number.value)
        return Dual(power, power * number.slope)
    return number.call("exp", number) if isinstance(number, Lanes) else np.exp(number)


def log(number: Number) -> Number:
    if isinstance(number, Dual):
        return Dual(log(number.value), number.slope / number.value)
    return elementary.log(number) if isinstance(number, Lanes) else np.log(number)


def floor(number: Number) -> Number:
    number = value_of(number)
    return number.call("floor", number) if isinstance(number, Lanes) else np.floor(number)


def ceil(number: Number) -> Number:
    number = value_of(number)
    return number.call("ceil", number) if isinstance(number, Lanes) else np.ceil(number)


def minimum(number: Number, ceiling: Number) -> Number:
    """At a tie or a NaN, the first argument, and its derivative. So too `maximum` and `clip`."""
    return where(ceiling < number, ceiling, number)


def maximum(number: Number, least: Number) -> Number:
    return where(least > number, least, number)


def clip(number: Number, low: Number, high: Number) -> Number:
    return minimum(maximum(number, low), high)


def wrap(angle: Number) -> Number:
    """The same direction as an angle in [−π, π)."""
    return angle - math.tau * floor(angle / math.tau + 0.5)


def dot(first: Vector, second: Vector) -> Number:
    return sum((a * b for a, b in zip(first, second, strict=True)), 0.0)


def norm(vector: Vector) -> Number:
    return sqrt(dot(vector, vector))


def solve(matrix: Sequence[Vector], force: Vector, held: Vector | None = None) -> list[Number]:
    """x in `matrix` x = `force`, for a symmetric positive definite matrix.

    Where `held[i]`, x[i] is 0 and equation i is dropped, as if that joint had infinite inertia.
    """
    size, held = len(force), held or [False] * len(force)
    rest = [where(is_held, 0.0, entry) for is_held, entry in zip(held, force, strict=True)]
    rows = [
        [where(held[i] | held[j], 0.0, x) if i < j else x for j, x in enumerate(row)] for i, row in enumerate(matrix)
    ]
    if size in (2, 3):  # by cofactors, as one division is far quicker than a chain of them
        if size == 2:
            (a, b), (_, d) = rows
            adjugate = [[d, -b], [-b, a]]
        else:
            (a, b, c), (_, d, e), (_, _, f) = rows
            ab, ac, bc = c * e - b * f, b * e - c * d, b * c - a * e
            adjugate = [[d * f - e * e, ab, ac], [ab, a * f - c * c, bc], [ac, bc, a * d - b * b]]
        scale = 1 / dot(rows[0], adjugate[0])
        return [dot(row, rest) * scale for row in adjugate]
    for i in range(size):
        rows[i][i] = 1 / rows[i][i]
        for j in range(i + 1, size):
            ratio = rows[i][j] * rows[i][i]
            rest[j] = rest[j] - ratio * rest[i]
            rows[j][j:] = [entry - ratio * above for entry, above in zip(rows[j][j:], rows[i][j:], strict=True)]
    for i in reversed(range(size)):
        rest[i] = (rest[i] - dot(rows[i][i + 1 :], rest[i + 1 :])) * rows[i][i]
    return rest
