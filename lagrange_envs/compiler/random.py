"""Random numbers as a hash of an episode's key: nothing to store, and the same in any batch or thread."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs import ops
from lagrange_envs.compiler.control import repeat
from lagrange_envs.compiler.lanes import Bits, Lanes, Number

# Odd strides, the fractional bits of √2, √3, √5, √7 and √11, keep the five counters from colliding.
SEED, EPISODE, STEP, DRAW, ATTEMPT = (math.isqrt(prime << 128) % 2**64 | 1 for prime in (2, 3, 5, 7, 11))
ONE = 0x3FF << 52
MAX_ATTEMPTS = 256


class Stream(IntEnum):
    """Each use has its own numbers, so that turning one on leaves the others as they were."""

    EPISODE = 0
    PARAMS = 1
    SENSORS = 2
    ACTUATORS = 3
    PUSHES = 4


def keys_from_seeds(seeds: NDArray[np.uint64]) -> NDArray[np.float64]:
    """Keys, as the bit patterns that tables store."""
    return (seeds * np.uint64(SEED)).view(np.float64)


def next_key(key: Lanes) -> Lanes:
    return (key.as_bits() + EPISODE).as_float()


class Random:
    """Independent draws for each env."""

    def __init__(self, counter: Bits) -> None:
        self._counter = counter

    @classmethod
    def stream(cls, key: Lanes, stream: Stream, step: Lanes | None = None) -> "Random":
        counter = key.as_bits() + (stream << 32) * DRAW % 2**64
        return cls(counter if step is None else counter + _whole(step) * STEP)

    def skipped(self, draws: int) -> "Random":
        return Random(self._counter + draws * DRAW % 2**64)

    def _bits(self) -> Bits:
        """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
        bits = self._counter = self._counter + DRAW
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB
        return bits ^ bits >> 31

    def uniform(self, low: Number = 0.0, high: Number = 1.0) -> Number:
        return low + (high - low) * _fraction(self._bits())

    def normals(self, count: int) -> list[Number]:
        """Standard normal draws, two from each hash by the Box–Muller transform."""
        draws: list[Number] = []
        while len(draws) < count:
            bits = self._bits()
            radius = ops.sqrt(abs(2 * ops.log(1 - _fraction(bits >> 32 << 32))))
            draws += [radius * part for part in ops.sincos(math.tau * _fraction(bits << 32))]
        return draws[:count]

    def until(self, draw: Callable[["Random"], tuple[list[Number], Any]]) -> list[Number]:
        """Repeat `values, accepted = draw(random)` until accepted; after `MAX_ATTEMPTS`, keep the last."""
        start = self._bits()

        def attempt(number: Lanes) -> tuple[Any, Any, Any]:
            values, accepted = draw(Random(start + _whole(number) * ATTEMPT))
            again = ~accepted & (number < MAX_ATTEMPTS)
            return ops.where(again, number + 1, number), again, values

        return repeat(attempt, 1.0, like=start)


def _fraction(bits: Bits) -> Lanes:
    """The top 52 bits as a number in [0, 1)."""
    return (bits >> 12 | ONE).as_float() - 1


def _whole(number: Lanes) -> Bits:
    return (number + 2.0**52).as_bits()
