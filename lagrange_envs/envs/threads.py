"""Runs a kernel over a batch on several threads."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from operator import or_
from typing import Any

from lagrange_envs.compiler.kernel import Kernel

LEAST_WORK = 300_000
"""Operations that a thread must be given to repay waking it."""


class Threaded:
    """A `Kernel` that splits its envs among threads. They are Python's own, so forks and torch are unaffected."""

    def __init__(self, kernel: Kernel, threads: int, width: int) -> None:
        self._kernel, self._threads, self._width = kernel, threads, width
        self._pools: dict[int, ThreadPoolExecutor] = {}

    def __call__(self, arrays: tuple[Any, ...], start: int, stop: int, argument: int) -> int:
        if os.getpid() not in self._pools:  # a forked child has none of its parent's threads
            self._pools = {os.getpid(): ThreadPoolExecutor(self._threads - 1, "lagrange_envs")}
        share = -(-(stop - start) // (self._threads * self._width)) * self._width
        submit = self._pools[os.getpid()].submit
        others = [
            submit(self._kernel, arrays, first, min(first + share, stop), argument)
            for first in range(start + share, stop, share)
        ]
        status = self._kernel(arrays, start, start + share, argument)
        return reduce(or_, (other.result() for other in others), status)
