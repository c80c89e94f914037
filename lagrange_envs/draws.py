"""Random numbers as a hash of an episode's key: nothing to store, and the same in any batch, thread or back end."""

import math
from collections.abc import Callable
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_envs import ops
from lagrange_envs.compiler.control import loop
from lagrange_envs.compiler.graph import apply
from lagrange_envs.ops import Boolean, Number, Vector


def _wrapped(number: int) -> np.int64:
    return np.uint64(number % 2**64).view(np.int64)


# Odd strides, the fractional bits of √2, √3, √5, √7 and √11, keep the five counters from colliding.
SEED, EPISODE, STEP, DRAW, ATTEMPT = (_wrapped(math.isqrt(prime << 128) | 1) for prime in (2, 3, 5, 7, 11))
FIRST_COUNT = 0x433 << 52
"""Where steps and attempts are counted from, so that step 0 has other numbers than the episode as a whole."""
MIXERS = (30, _wrapped(0xBF58476D1CE4E5B9)), (27, _wrapped(0x94D049BB133111EB))
MAX_ATTEMPTS = 256


class Stream(IntEnum):
    """Each use has its own numbers, so that turning one on leaves the others as they were."""

    EPISODE = 0
    PARAMS = 1
    SENSORS = 2
    ACTUATORS = 3
    PUSHES = 4
    STARTS = 5
    DELAY = 6
    TASK = 7


def keys_from_seeds(seeds: ArrayLike) -> NDArray[np.int64]:
    return key_from_seed(np.asarray(seeds, np.uint64).view(np.int64))


def key_from_seed(seed: Number) -> Any:
    """From its 64 bits as a signed integer."""
    return apply("multiply", seed, SEED)


def next_key(key: Number) -> Number:
    return _advanced(key, 1, EPISODE)


class Random:
    """Independent draws for each env."""

    def __init__(self, counter: Number) -> None:
        self._counter = counter

    @classmethod
    def stream(cls, key: Number, stream: Stream, step: Number | None = None) -> "Random":
        counter = _advanced(key, stream << 32, DRAW)
        return cls(counter if step is None else _advanced(counter, step + FIRST_COUNT, STEP))

    def skipped(self, draws: int) -> "Random":
        return Random(_advanced(self._counter, draws, DRAW))

    def _bits(self) -> Any:
        """SplitMix64's output function (Steele, Lea and Flood, 2014)."""
        bits = self._counter = _advanced(self._counter, 1, DRAW)
        for places, factor in MIXERS:
            bits = apply("multiply", bits ^ apply("shift_right", bits, places), factor)
        return bits ^ apply("shift_right", bits, 31)

    def uniform(self, low: Number = 0.0, high: Number = 1.0) -> Number:
        return low + (high - low) * apply("fraction", self._bits())

    def normals(self, count: int) -> list[Number]:
        """Standard normal draws, two from each hash by the Box–Muller transform."""
        draws: list[Number] = []
        while len(draws) < count:
            bits = self._bits()
            first, second = apply("fraction", bits & -(2**32)), apply("fraction", apply("shift_left", bits, 32))
            radius = ops.sqrt(abs(2 * ops.log(1 - first)))
            draws += [radius * part for part in ops.sincos(math.tau * second)]
        return draws[:count]

    def until(self, draw: Callable[["Random"], tuple[Vector, Boolean]]) -> Vector:
        """Repeat `values, accepted = draw(random)` until accepted; after `MAX_ATTEMPTS`, keep the last."""
        start = self._bits()

        def attempt(number: Number) -> tuple[Number, Boolean, Vector]:
            values, accepted = draw(Random(_advanced(start, number + FIRST_COUNT, ATTEMPT)))
            return number + 1, ops.logical_not(accepted) & (number < MAX_ATTEMPTS), list(values)

        return loop(attempt, 1)


def _advanced(counter: Number, count: Number, stride: np.int64) -> Any:
    """Through `apply`, as NumPy's operators would warn that the sum wraps."""
    return apply("add", counter, apply("multiply", count, stride))
