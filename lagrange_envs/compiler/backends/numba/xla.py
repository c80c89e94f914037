"""Lets XLA call kernels, through its foreign function interface. The structures are those of its `c_api.h`."""

import ctypes
import functools
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.core.types import CompileResultWAP

from lagrange_envs.compiler.backends.numba.cache import compile_cached, unique_name
from lagrange_envs.compiler.backends.numba.driver import COUNT, FRAME_HEADER, FRAME_WORDS, GENERAL, LENGTH, offsets
from lagrange_envs.compiler.backends.numba.intrinsics import invoke, load, stack, store

# Every field that is used starts a word of 8 bytes, so each structure is listed by its words.
CALL = offsets(
    NamedTuple(
        "CallFrame",
        [(name, int) for name in ("size", "extension", "api", "context", "stage")]
        + [
            (f"{part}_{name}", int)
            for part in ("inputs", "outputs")
            for name in ("size", "next", "count", "types", "list")
        ]
        + [(f"attributes_{name}", int) for name in ("size", "next", "count", "types", "names", "list")],
    )
)
BUFFER_DATA, SCALAR_VALUE = 24, 8
EXTENSION_TYPE, EXTENSION_METADATA, METADATA_VERSION, METADATA_TRAITS = 8, 24, 24, 32
ASKS_FOR_METADATA = 1
VERSION = 1 << 32
"""0.1, as two int32."""


def attributes(addresses: tuple[int, int], count: int) -> dict[str, Any]:
    """Of a call on `count` envs. XLA sorts them by name."""
    return {"count": np.int64(count), "function": np.int64(addresses[0]), "general": np.int64(addresses[1])}


def _handle(call: int) -> int:
    """A kernel's arrays are the call's inputs, then its outputs. It gives no error."""
    extension = load(call + CALL.extension)
    if extension and load(extension + EXTENSION_TYPE) & 0xFFFFFFFF == ASKS_FOR_METADATA:
        store(load(extension + EXTENSION_METADATA) + METADATA_VERSION, VERSION)
        store(load(extension + EXTENSION_METADATA) + METADATA_TRAITS, 0)
        return 0

    frame, scalars, inputs = stack(FRAME_WORDS), load(call + CALL.attributes_list), load(call + CALL.inputs_count)
    count = load(load(load(scalars) + SCALAR_VALUE))
    store(frame + 8 * COUNT, count)
    store(frame + 8 * LENGTH, 0)
    store(frame + 8 * GENERAL, load(load(load(scalars + 16) + SCALAR_VALUE)))
    for index in range(inputs + load(call + CALL.outputs_count)):
        if index < inputs:
            buffer = load(load(call + CALL.inputs_list) + 8 * index)
        else:
            buffer = load(load(call + CALL.outputs_list) + 8 * (index - inputs))
        store(frame + 8 * FRAME_HEADER + 16 * index, load(buffer + BUFFER_DATA))
        store(frame + 8 * FRAME_HEADER + 16 * index + 8, 0)
    invoke(load(load(load(scalars + 8) + SCALAR_VALUE)), frame, 0, count)
    return 0


@functools.cache
def _compiled() -> Any:
    signature = numba.int64(numba.int64)
    return CompileResultWAP(compile_cached(_handle, signature, unique_name("xla", "")).get_compile_result(signature))


def handler() -> Any:
    """As a ctypes function."""
    return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(_compiled().address)
