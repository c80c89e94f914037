"""numba's disk cache, made safe against stale entries, damage, racing workers and read-only installs, and bounded."""

import contextlib
import functools
import hashlib
import os
import types
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

MOST_ENTRIES = 400
"""In each folder. Beyond this, those that have gone unused the longest are removed."""
SEAL = ".ok"
"""Beside each of numba's files lies an empty one, named after it and a digest of its content."""
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


@functools.cache
def cpu_features() -> str:
    """The instruction sets that numba compiles for, such as "+avx2,-avx512f"."""
    chosen = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return llvmlite.binding.get_host_cpu_features().flatten() if chosen is None else chosen


@functools.cache
def _toolchain() -> str:
    """What decides the machine code, apart from the function: the CPU, numba and this compiler's own source."""
    cpu = numba.config.CPU_NAME or llvmlite.binding.get_host_cpu_name()  # type: ignore[attr-defined]
    source = b"".join(path.read_bytes() for path in sorted(Path(__file__).parents[2].rglob("*.py")))
    return f"{cpu}{cpu_features()}{numba.__version__}{hashlib.sha256(source).hexdigest()}"


def unique_name(name: str, content: str) -> str:
    """`content` must change whenever anything that the function calls does, so no entry can be stale."""
    return f"{name}_{hashlib.sha256(f'{content}{_toolchain()}'.encode()).hexdigest()[:20]}"


class _QuickCache(FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        """numba would first import all that it can compile, SciPy's BLAS too, which is a third of a warm start."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def compile_cached(function: Any, signature: Any, name: str, **names: Any) -> Any:
    """`function` compiled to run without the GIL, and kept under a `unique_name`. `names` join its globals."""
    copy: Any = types.FunctionType(function.__code__, function.__globals__ | names)
    copy.__name__ = copy.__qualname__ = name
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return copy
    try:
        cache = _QuickCache(copy)
        folder = Path(cache.cache_path)
        files = _sound_files(folder, name)
        compiled: Any = numba.njit(**OPTIONS)(copy)
        compiled._cache = cache
        compiled.compile(signature)
        compiled.disable_compile()
    except (RuntimeError, OSError):  # nowhere to keep a cache
        return numba.njit(signature, **OPTIONS)(copy)
    with contextlib.suppress(OSError):  # another process may be removing the same files
        _seal(folder, name)
        if not files:
            _prune(folder)
    return compiled


def _files(folder: Path, name: str) -> list[Path]:
    return [folder / entry for entry in os.listdir(folder) if name in entry and entry.endswith((".nbi", ".nbc"))]


def _seal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}.{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}{SEAL}")


def _sound_files(folder: Path, name: str) -> list[Path]:
    """Removes the entry unless all of it is as it was written. numba would run damaged machine code."""
    files = _files(folder, name)
    with contextlib.suppress(FileNotFoundError):
        if all(_seal_of(path).exists() for path in files):
            return files
    for path in files:
        path.unlink(missing_ok=True)
    return []


def _seal(folder: Path, name: str) -> None:
    """Also marks the entry as just used."""
    for path in _files(folder, name):
        _seal_of(path).touch()


def _prune(folder: Path) -> None:
    entries: dict[str, list[os.DirEntry[str]]] = {}
    for file in os.scandir(folder):
        if file.name.endswith((".nbi", ".nbc", SEAL)):
            entries.setdefault(file.name.rpartition("-")[0], []).append(file)
    if len(entries) > MOST_ENTRIES:
        by_use = sorted(entries.values(), key=lambda files: max(file.stat().st_mtime_ns for file in files))
        for files in by_use[:-MOST_ENTRIES]:
            for file in files:
                os.unlink(file)
