"""Linear algebra on short lists of `Number`s, unrolled when a kernel is recorded."""

from lagrange_envs.compiler.graph import apply
from lagrange_envs.ops import Boolean, Number, Vector, dot, logical_not, maximum
from lagrange_envs.physics.equations import Matrix


def plus(first: Vector, second: Vector, scale: Number = 1.0) -> list[Number]:
    """first + scale · second."""
    return [a + scale * b for a, b in zip(first, second, strict=True)]


def minus(first: Vector, second: Vector) -> list[Number]:
    return plus(first, second, -1.0)


def scaled(vector: Vector, scale: Number) -> list[Number]:
    return [scale * entry for entry in vector]


def times(matrix: Matrix, vector: Vector) -> list[Number]:
    return [dot(row, vector) for row in matrix]


def transposed(matrix: Matrix) -> Matrix:
    return list(zip(*matrix, strict=True))


def plus_diagonal(matrix: Matrix, diagonal: Vector) -> Matrix:
    return [[entry + diagonal[i] if i == j else entry for j, entry in enumerate(row)] for i, row in enumerate(matrix)]


def negligible(size: Number, share: float) -> Number:
    """That share of a size, or in float32 as much more as rounding may account for."""
    return maximum(share, 100 * apply("resolution", size)) * size


def too_large(values: Vector, largest: float) -> Boolean:
    """True for NaN too."""
    return logical_not(sum(abs(value) for value in values) < largest)
