"""The functions that equations and tasks are written with.

Each takes floats, NumPy arrays or a graph's nodes, so one definition serves the compiled step, its derivatives and
plain Python. Write `where(a < b, x, y)` in place of `if`.
"""

import math
from collections.abc import Sequence

from lagrange_envs.compiler.control import where
from lagrange_envs.compiler.graph import Boolean, Number, Vector, apply

__all__ = [
    "Boolean", "Number", "Vector", "acos", "asin", "atan", "atan2", "ceil", "clip", "cos", "cosh", "dot", "exp",
    "floor", "log", "logical_not", "maximum", "minimum", "norm", "sin", "sincos", "sinh", "solve", "sqrt", "tanh",
    "where", "wrap",
]  # fmt: skip


def sincos(angle: Number) -> tuple[Number, Number]:
    if type(angle) is float and math.isfinite(angle):  # far quicker than NumPy, for drawing
        return math.sin(angle), math.cos(angle)
    return apply("sin", angle), apply("cos", angle)


def sin(angle: Number) -> Number:
    return sincos(angle)[0]


def cos(angle: Number) -> Number:
    return sincos(angle)[1]


def atan2(y: Number, x: Number) -> Number:
    """The angle of the point (x, y), in [−π, π]."""
    return apply("atan2", y, x)


def atan(slope: Number) -> Number:
    return atan2(slope, 1.0)


def asin(sine: Number) -> Number:
    return atan2(sine, sqrt((1 - sine) * (1 + sine)))


def acos(cosine: Number) -> Number:
    return atan2(sqrt((1 - cosine) * (1 + cosine)), cosine)


def tanh(number: Number) -> Number:
    return apply("tanh", number)


def cosh(number: Number) -> Number:
    return (exp(number) + exp(-number)) / 2


def sinh(number: Number) -> Number:
    return tanh(number) * cosh(number)  # a difference of exponentials would lose the digits of a small number


def sqrt(number: Number) -> Number:
    return apply("sqrt", number)


def exp(number: Number) -> Number:
    return apply("exp", number)


def log(number: Number) -> Number:
    return apply("log", number)


def floor(number: Number) -> Number:
    return apply("floor", number)


def ceil(number: Number) -> Number:
    return apply("ceil", number)


def logical_not(condition: Boolean) -> Boolean:
    """As `~`, but right for Python's own True and False too."""
    return apply("not", condition)


def minimum(number: Number, ceiling: Number) -> Number:
    """At a tie or a NaN, the first argument, and its derivative. So too `maximum` and `clip`."""
    return where(ceiling < number, ceiling, number)


def maximum(number: Number, least: Number) -> Number:
    return where(least > number, least, number)


def clip(number: Number, low: Number, high: Number) -> Number:
    return minimum(maximum(number, low), high)


def wrap(angle: Number) -> Number:
    """The same direction as an angle in [−π, π)."""
    return angle - math.tau * floor(angle * (1 / math.tau) + 0.5)


def dot(first: Vector, second: Vector) -> Number:
    return sum((a * b for a, b in zip(first, second, strict=True)), 0.0)


def norm(vector: Vector) -> Number:
    return sqrt(dot(vector, vector))


def solve(matrix: Sequence[Vector], force: Vector, held: Sequence[Boolean] | None = None) -> list[Number]:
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
