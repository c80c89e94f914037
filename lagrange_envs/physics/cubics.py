"""A quantity's course through a substep, and the moment at which it falls below zero."""

from typing import NamedTuple

from lagrange_envs.ops import Number, clip, maximum, sqrt, where

NEVER = 2.0
"""A share of a substep that is never reached."""


class Cubic(NamedTuple):
    """In the share of the substep that has passed, from 0 to 1."""

    start: Number
    linear: Number
    quadratic: Number
    cubic: Number

    def at(self, share: Number) -> Number:
        return self.start + share * (self.linear + share * (self.quadratic + share * self.cubic))

    def slope(self, share: Number) -> Number:
        return self.linear + share * (2 * self.quadratic + 3 * share * self.cubic)

    def beyond(self, level: Number, side: Number) -> "Cubic":
        """Its distance from `level`, on the `side` that is +1 or −1."""
        return Cubic(side * (self.start - level), side * self.linear, side * self.quadratic, side * self.cubic)

    def fall(self) -> Number:
        """When it falls below zero, from a start that is not below, or `NEVER`. It may dip and be back by the end."""
        first, last = self.linear, self.slope(1.0)
        end = where((first < 0) & (last > 0), first / (first - last), 1.0)
        lowest = self.at(end)
        # The parabola with the same start and the same lowest point has just one falling root.
        curve = self.quadratic + end * self.cubic
        root = sqrt(maximum(first * first - 4 * curve * self.start, 0.0))
        guess = where(first < 0, 2 * self.start, first + root) / where(first < 0, root - first, -2 * curve)
        slope = self.slope(guess)
        better = clip(guess - self.at(guess) / slope, 0.0, end)
        return where(lowest < 0, where(slope < 0, better, guess), NEVER)
