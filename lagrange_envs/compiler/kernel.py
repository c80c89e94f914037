"""Pure functions as kernels, which run on the memory of many envs."""

from collections.abc import Callable, Mapping
from typing import Any

import numba

from lagrange_envs.compiler.arguments import Argument, Lookup, Usual
from lagrange_envs.compiler.backends import numba as compiled
from lagrange_envs.compiler.backends import plain
from lagrange_envs.compiler.backends.numba.cache import cpu_features
from lagrange_envs.compiler.program import Function, Program
from lagrange_envs.compiler.table import Layout

Call = Callable[..., int]
"""`call(count, length, **arrays) -> flags`. It raises `WrongArgument` unless each array is as its `Array` says."""


def vector_bytes() -> int:
    """What one instruction should serve. Narrower CPUs do well with two of theirs at a time."""
    return 64 if "+avx512f" in cpu_features() else 32


class Kernel:
    """`function` on `width` envs at a time. If `guard` reports anything for any env, `function` runs for none."""

    def __init__(
        self,
        name: str,
        function: Function,
        arguments: Mapping[str, Argument],
        width: int,
        precision: str = "float64",
        guard: Function | None = None,
        usual: Usual | None = None,
    ) -> None:
        if any(isinstance(each, Layout) and each.width not in (None, width) for each in arguments.values()):
            raise ValueError(f"A kernel of width {width} needs tables of that width.")
        self.arguments = arguments
        functions = [function] if guard is None else [guard, function]
        self._backend: Any
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            self._backend = plain.Kernel(functions, arguments)
        else:
            programs = [Program(each, arguments, width, precision) for each in functions]
            self._backend = compiled.Kernel(name, programs, usual)

    @property
    def identity(self) -> str:
        """A name that is the same in any process just if the machine code is."""
        return self._backend.identity

    def addresses(self) -> tuple[int, int]:
        """Of the machine code to call and of the general function, for a caller that checks the arrays itself."""
        return self._backend.function, self._backend.general

    def bind(self, tables: Mapping[str, Any], batched: bool = True, threads: int = 1) -> Call:
        """Fixes each `Table` and `BoundLookup`, until a table is unshared.

        Unless `batched`, arrays have no axis for their one env.
        """
        layouts = {name: argument for name, argument in self.arguments.items() if isinstance(argument, Layout)}
        for name, layout in layouts.items():
            if tables[name].layout is not layout and tables[name].layout != layout:
                raise ValueError(f"The kernel was made for another layout of {name}.")
        lookups = [name for name, each in self.arguments.items() if isinstance(each, Lookup) and each.size is None]
        for name in lookups:
            if tables[name].memory.dtype != self.arguments[name].dtype:  # type: ignore[union-attr]
                raise ValueError(f"The kernel was made for another dtype of {name}.")
        return self._backend.bind({name: tables[name] for name in (*layouts, *lookups)}, batched, threads)
