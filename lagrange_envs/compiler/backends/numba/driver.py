"""The one numba function through which every kernel is called. It checks each array, and builds the frame.

It reads the arrays' own headers, as NumPy's C macros do. numba's general way of passing arrays would cost more than a
small batch's physics.
"""

import functools
from typing import Any, NamedTuple

import numba
import numpy as np

from lagrange_envs.compiler.backends.numba.cache import compile_cached, unique_name
from lagrange_envs.compiler.backends.numba.intrinsics import invoke, load, stack, store

MOST_ARGUMENTS = 32
COUNT, LENGTH, GENERAL, FRAME_HEADER = range(4)
"""A frame is int64s: the count, the length and the address of the general function, then two for each argument.
Those are its address, and for a table the bytes from one block to the next, or for an array which dtype it has."""
ENVS, STEPS = -1, -2
"""Stand for the count, and for the length plus `skipped`, among a `Check`'s axes."""


class Plan(NamedTuple):
    """Stored as int64s, and followed by the frame with its tables filled in, then by a `Check` for each array."""

    guard: int
    """The address of a function, or 0."""
    function: int
    capacity: int
    """The most envs that the tables hold."""
    is_chosen: int
    frame_size: int
    arrays: int
    array_type: int
    job: int
    """The address of a team's job, or 0."""
    share: int
    """The address of the function that gives it work."""


class Check(NamedTuple):
    position: int
    """In the frame."""
    flags: int
    skipped: int
    ndim: int
    first_axis: int
    second_axis: int
    third_axis: int
    first_dtype: int
    second_dtype: int
    third_dtype: int


def offsets(record: Any) -> Any:
    """Each field's distance in bytes from the start."""
    return record(*range(0, 8 * len(record._fields), 8))


PLAN, CHECK = offsets(Plan), offsets(Check)
PLAN_SIZE, CHECK_SIZE, FRAME_WORDS = 8 * len(PLAN), 8 * len(CHECK), FRAME_HEADER + 2 * MOST_ARGUMENTS
# The places of fields in a tuple, an ndarray and a dtype.
ITEMS, TYPE = tuple.__basicsize__, object.__basicsize__ - 8
DATA, NDIM, SHAPE, _, _, DTYPE, FLAGS = range(object.__basicsize__, object.__basicsize__ + 56, 8)
DTYPE_WORD = object.__basicsize__ + 8
C_CONTIGUOUS, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400
BIG_ENDIAN = ord(">")


def _enter(plan: int, arrays: int, count: int, length: int) -> int:
    """From the addresses of a plan and of a tuple. Gives the flags, or −1 − the place of an array that is wrong."""
    frame, size = stack(FRAME_WORDS), 8 * load(plan + PLAN.frame_size)
    for offset in range(0, size, 8):
        store(frame + offset, load(plan + PLAN_SIZE + offset))
    store(frame + 8 * COUNT, count)
    store(frame + 8 * LENGTH, length)
    if count < 0 or length < 0 or count > load(plan + PLAN.capacity):
        return -1 - MOST_ARGUMENTS

    for index in range(load(plan + PLAN.arrays)):
        check, array = plan + PLAN_SIZE + size + index * CHECK_SIZE, load(arrays + ITEMS + 8 * index)
        ndim, flags = load(check + CHECK.ndim), load(check + CHECK.flags)
        if load(array + TYPE) != load(plan + PLAN.array_type):
            return -1 - index
        if load(array + NDIM) & 0xFFFFFFFF != ndim or load(array + FLAGS) & flags != flags:
            return -1 - index
        for axis in range(ndim):
            wanted = load(check + CHECK.first_axis + 8 * axis)
            if wanted == ENVS:
                wanted = count
            elif wanted == STEPS:
                wanted = length + load(check + CHECK.skipped)
            if load(load(array + SHAPE) + 8 * axis) != wanted:
                return -1 - index
        word, choice = load(load(array + DTYPE) + DTYPE_WORD), 0  # its kind, letter, byte order, flags and number
        while choice < 3 and load(check + CHECK.first_dtype + 8 * choice) != word >> 32:
            choice += 1
        if choice == 3 or (word >> 16) & 0xFF == BIG_ENDIAN:
            return -1 - index
        place = frame + 8 * load(check + CHECK.position)
        store(place, load(array + DATA))
        store(place + 8, choice)

    stop = length if load(plan + PLAN.is_chosen) and count else count
    if load(plan + PLAN.guard):
        status = invoke(load(plan + PLAN.guard), frame, 0, stop)
        if status:
            return status
    if load(plan + PLAN.job):
        return invoke(load(plan + PLAN.share), load(plan + PLAN.job), frame, stop)
    return invoke(load(plan + PLAN.function), frame, 0, stop)


@functools.cache
def driver() -> Any:
    """`_enter`, which runs without the GIL. Its entry point skips the dispatcher's matching of types."""
    signature = numba.int64(*[numba.int64] * 4)
    return compile_cached(_enter, signature, unique_name("driver", np.__version__)).get_overload(signature)
