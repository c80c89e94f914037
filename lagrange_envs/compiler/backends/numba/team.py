"""Shares a kernel's envs among threads. They are Python's own, so forks and torch are unaffected.

Waking a thread takes as long as stepping ten thousand carts. So a helper stays in compiled code for a moment after
each job, in case another follows, and only then goes to sleep. The caller never waits for one to wake: it takes
over the chunks that are left.
"""

import functools
import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.types.function_type import CompileResultWAP
from numba.extending import register_jitable

from lagrange_envs.compiler.backends.numba.cache import compile_cached, unique_name
from lagrange_envs.compiler.backends.numba.driver import offsets
from lagrange_envs.compiler.backends.numba.intrinsics import fetch_add, fetch_or, invoke, load, store

CHUNKS = 16
"""In each thread's share."""
PATIENCE = 1_000_000
"""How often an idle helper looks for work before it sleeps, which takes about a third of a millisecond."""


class Job(NamedTuple):
    """Stored as int64s. Each `SPACING` bytes after it lies one thread's count of unclaimed chunks."""

    function: int
    width: int
    threads: int
    frame: int = 0
    stop: int = 0
    chunk_size: int = 0
    unfinished: int = 0
    status: int = 0


JOB = offsets(Job)
SPACING = 128  # so that no two counters share a cache line


@register_jitable
def _work(job: int, thread: int) -> None:
    """Its own share first, as that lies in its core's cache, and then what is left of the others'."""
    threads = load(job + JOB.threads)
    for turn in range(threads):
        owner, done, status = (thread + turn) % threads, 0, 0
        while True:
            left = fetch_add(job + SPACING * (1 + owner), -1)
            if left <= 0:
                break
            size = load(job + JOB.chunk_size)
            start = (CHUNKS * (owner + 1) - left) * size
            stop = min(start + size, load(job + JOB.stop))
            if start < stop:
                status |= invoke(load(job + JOB.function), load(job + JOB.frame), start, stop)
            done += 1
        if done:
            fetch_or(job + JOB.status, status)
            fetch_add(job + JOB.unfinished, -done)


def _share(job: int, frame: int, stop: int) -> int:
    width, threads = load(job + JOB.width), load(job + JOB.threads)
    store(job + JOB.frame, frame)
    store(job + JOB.stop, stop)
    store(job + JOB.chunk_size, ((stop - 1) // (width * threads * CHUNKS) + 1) * width)
    store(job + JOB.status, 0)
    store(job + JOB.unfinished, threads * CHUNKS)
    for thread in range(threads):  # last, as this lets the helpers in
        store(job + SPACING * (1 + thread), CHUNKS)
    _work(job, 0)
    while load(job + JOB.unfinished) > 0:
        pass
    return load(job + JOB.status)


def _help(job: int, thread: int) -> None:
    idle = 0
    while idle < PATIENCE:
        idle += 1
        if load(job + SPACING * (1 + thread)) > 0:
            _work(job, thread)
            idle = 0


@functools.cache
def _compiled() -> tuple[Any, Any]:
    """`_share` with an address that machine code can call, and `_help`."""
    signature = numba.int64(*[numba.int64] * 3)
    share = compile_cached(_share, signature, unique_name("share", "")).get_compile_result(signature)
    helper = compile_cached(_help, numba.void(numba.int64, numba.int64), unique_name("help", ""))
    return CompileResultWAP(share), helper


class Team:
    """`threads` − 1 helpers for one bound kernel."""

    def __init__(self, function: int, width: int, threads: int) -> None:
        self._memory = np.zeros(SPACING // 8 * (1 + threads), np.int64)
        self._memory[: len(JOB)] = Job(function, width, threads)
        self.job, self.share = self._memory.ctypes.data, _compiled()[0].address
        self._threads, self._process = threads, 0

    def wake(self) -> None:
        if self._process != os.getpid():  # a forked child has none of its parent's threads
            self._process, self._pool = os.getpid(), ThreadPoolExecutor(self._threads - 1, "lagrange_envs")
            self._helpers: list[Future[None] | None] = [None] * (self._threads - 1)
        for index, helper in enumerate(self._helpers):
            if helper is None or helper.done():
                self._helpers[index] = self._pool.submit(self._help, 1 + index)

    def _help(self, thread: int) -> None:
        """A method, so that the job's memory outlives the helper's stay."""
        _compiled()[1](self.job, thread)
