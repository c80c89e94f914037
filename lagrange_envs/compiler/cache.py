"""numba's disk cache, made safe against stale entries, racing workers, damage and read-only installs."""

import functools
import hashlib
import pickle
import types
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba


@functools.cache
def cpu_features() -> str:
    """The instruction sets that numba compiles for, such as "+avx2,-avx512f"."""
    chosen = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return llvmlite.binding.get_host_cpu_features().flatten() if chosen is None else chosen


def compile_cached(function: Any, signature: Any, name: str, content: str, **names: Any) -> Any:
    """`function` as a numba dispatcher compiled for `signature` alone, with `names` among its globals.

    `content` must change whenever anything that the function calls does. It goes into the file name,
    with the CPU: no entry can be stale, and workers that race to one file write the same thing.
    """
    cpu = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name(), cpu_features()  # type: ignore[attr-defined]
    digest = hashlib.sha256(f"{content}{signature}{cpu}{numba.__version__}".encode()).hexdigest()[:20]
    copy: Callable[..., Any] = types.FunctionType(function.__code__, function.__globals__ | names)
    copy.__name__ = copy.__qualname__ = f"{name}_{digest}"
    try:
        dispatcher = numba.njit(nogil=True, error_model="numpy", cache=True)(copy)
        try:
            dispatcher.compile(signature)
        except (EOFError, pickle.UnpicklingError):
            dispatcher.recompile()  # empties the damaged index
            dispatcher.compile(signature)
    except (RuntimeError, OSError):  # nowhere to keep a cache
        dispatcher = numba.njit(signature, nogil=True, error_model="numpy")(copy)
    dispatcher.disable_compile()
    return dispatcher
