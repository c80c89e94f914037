"""Lets XLA call kernels, through its foreign function interface. The structures are those of its `c_api.h`."""

import ctypes
import functools
import hashlib
import itertools
import threading
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding
from numba.core.types import CompileResultWAP

from lagrange_envs.compiler.backends.numba.cache import compile_cached, unique_name
from lagrange_envs.compiler.backends.numba.driver import COUNT, FRAME_HEADER, FRAME_WORDS, GENERAL, LENGTH, offsets
from lagrange_envs.compiler.backends.numba.intrinsics import invoke, load, stack, store, symbol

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
ROWS, ROW_BYTES, KERNELS = 2**14, 24, "lagrange_envs_xla_kernels"
_kernels, _enrolling = np.zeros((ROWS, 3), np.int64), threading.Lock()
"""A hash table of each one's key and its two addresses."""


def enrol(identity: str, addresses: tuple[int, int]) -> int:
    """The key by which the handler finds a kernel. It is the same in every process, so XLA's programs can be cached."""
    key = int.from_bytes(hashlib.sha256(identity.encode()).digest()[:7]) + 1
    with _enrolling:
        for row in itertools.chain(_kernels[key % ROWS :], _kernels[: key % ROWS]):
            if row[0] in (0, key):
                row[1:] = addresses
                row[0] = key
                return key
    raise RuntimeError(f"One process can hand XLA {ROWS:,} kernels at most.")


def attributes(key: int, count: int) -> dict[str, Any]:
    """Of a call on `count` envs. XLA sorts them by name."""
    return {"count": np.int64(count), "key": np.int64(key)}


def _handle(call: int) -> int:
    """A kernel's arrays are the call's inputs, then its outputs. It gives no error."""
    extension = load(call + CALL.extension)
    if extension and load(extension + EXTENSION_TYPE) & 0xFFFFFFFF == ASKS_FOR_METADATA:
        store(load(extension + EXTENSION_METADATA) + METADATA_VERSION, VERSION)
        store(load(extension + EXTENSION_METADATA) + METADATA_TRAITS, 0)
        return 0

    frame, scalars, inputs = stack(FRAME_WORDS), load(call + CALL.attributes_list), load(call + CALL.inputs_count)
    count = load(load(load(scalars) + SCALAR_VALUE))
    key, table = load(load(load(scalars + 8) + SCALAR_VALUE)), symbol(KERNELS)
    row = key % ROWS
    while load(table + ROW_BYTES * row) != key:
        row = (row + 1) % ROWS
    kernel = table + ROW_BYTES * row
    store(frame + 8 * COUNT, count)
    store(frame + 8 * LENGTH, 0)
    store(frame + 8 * GENERAL, load(kernel + 16))
    for index in range(inputs + load(call + CALL.outputs_count)):
        if index < inputs:
            buffer = load(load(call + CALL.inputs_list) + 8 * index)
        else:
            buffer = load(load(call + CALL.outputs_list) + 8 * (index - inputs))
        store(frame + 8 * FRAME_HEADER + 16 * index, load(buffer + BUFFER_DATA))
        store(frame + 8 * FRAME_HEADER + 16 * index + 8, 0)
    invoke(load(kernel + 8), frame, 0, count)
    return 0


@functools.cache
def _compiled() -> Any:
    binding.add_symbol(KERNELS, _kernels.ctypes.data)
    signature = numba.int64(numba.int64)
    return CompileResultWAP(compile_cached(_handle, signature, unique_name("xla", "")).get_compile_result(signature))


def handler() -> Any:
    """As a ctypes function."""
    return ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(_compiled().address)
