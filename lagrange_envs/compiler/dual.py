"""Dual numbers: run any function on them and it returns its exact directional derivative too."""

from __future__ import annotations

from lagrange_envs.compiler.lanes import Number, whole_power


class Dual:
    """A value and its rate of change along one direction. Comparisons see the value alone."""

    __array_ufunc__ = None

    def __init__(self, value: Number, slope: Number) -> None:
        self.value, self.slope = value, slope

    def __add__(self, other: Number) -> Dual:
        return Dual(self.value + value_of(other), self.slope + slope_of(other))

    def __mul__(self, other: Number) -> Dual:
        return Dual(self.value * value_of(other), self.slope * value_of(other) + self.value * slope_of(other))

    def __neg__(self) -> Dual:
        return Dual(-self.value, -self.slope)

    def __sub__(self, other: Number) -> Dual:
        return self + -other

    def __rsub__(self, other: Number) -> Dual:
        return -self + other

    def __truediv__(self, other: Number) -> Dual:
        quotient = self.value / value_of(other)
        return Dual(quotient, (self.slope - quotient * slope_of(other)) / value_of(other))

    def __rtruediv__(self, other: Number) -> Dual:
        return Dual(other, 0.0) / self

    def __pow__(self, exponent: int) -> Number:
        return whole_power(self, exponent)

    def __abs__(self) -> Dual:
        size = abs(self.value)
        return Dual(size, self.slope * (self.value / (size + 1e-300)))

    __radd__, __rmul__ = __add__, __mul__

    def __lt__(self, other: Number) -> Number:
        return self.value < value_of(other)

    def __le__(self, other: Number) -> Number:
        return self.value <= value_of(other)

    def __gt__(self, other: Number) -> Number:
        return self.value > value_of(other)

    def __ge__(self, other: Number) -> Number:
        return self.value >= value_of(other)


def value_of(number: Number) -> Number:
    return number.value if isinstance(number, Dual) else number


def slope_of(number: Number) -> Number:
    return number.slope if isinstance(number, Dual) else 0.0
