"""Compiles programs with numba, and binds them to tables."""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numba
import numpy as np
from llvmlite import binding, ir
from numba.extending import intrinsic

from lagrange_envs.compiler.arguments import Array, Chosen, Usual, WrongArgument, arrays_among
from lagrange_envs.compiler.backends.numba import driver
from lagrange_envs.compiler.backends.numba.cache import compile_cached, unique_name
from lagrange_envs.compiler.backends.numba.driver import ENVS, FRAME_HEADER, GENERAL, STEPS, Check, Plan
from lagrange_envs.compiler.backends.numba.intrinsics import I64
from lagrange_envs.compiler.backends.numba.team import Team
from lagrange_envs.compiler.program import Program
from lagrange_envs.compiler.table import Table

CALL = """
def make_call(_enter, _plan, _team, _refuse):
    def call(_count, _length, /, *, {names}):
        _arrays = ({names},)
        if _team:
            _team.wake()
        _status = _enter(_plan, id(_arrays), _count, _length)
        return _status if _status >= 0 else _refuse(_status, _arrays, _count, _length)
    return call
"""
"""Filled in with each kernel's own names, as `dataclasses` does it. A dict would slow a small step by a tenth."""
_loaded: dict[str, Any] = {}
"""By name. numba never frees machine code, so nothing would be gained by forgetting one."""


class Kernel:
    """Of one program, or of a guard and then a program, which have the same arguments."""

    def __init__(self, name: str, programs: Sequence[Program], usual: Usual | None) -> None:
        *guards, program = programs
        self._arguments, self._width = program.arguments, program.width
        if len(self._arguments) > driver.MOST_ARGUMENTS:
            raise ValueError(f"A kernel takes {driver.MOST_ARGUMENTS} arguments at most.")
        self._guard = _address("guard", guards[0]) if guards else 0
        self.identity = unique_name(name, f"{program.digest}{usual}")
        self.function = self.general = _address(name, program)
        if usual:
            self.function = _address(f"usual_{name}", program, usual)
        self._arrays = arrays_among(self._arguments)
        self._positions = {name: FRAME_HEADER + 2 * index for index, name in enumerate(self._arguments)}
        namespace: dict[str, Any] = {}
        exec(CALL.format(names=", ".join(self._arrays)), namespace)
        self._make_call = namespace["make_call"]
        written = {slot.argument for slot in program.outputs}
        self._checks = {
            batched: [
                word
                for name, array in self._arrays.items()
                for word in self._check(name, array, name in written, batched)
            ]
            for batched in (False, True)
        }

    def _check(self, name: str, array: Array, is_written: bool, batched: bool) -> Check:
        flags = driver.C_CONTIGUOUS | driver.ALIGNED | (driver.WRITEABLE if is_written else 0)
        axes = array.shape(ENVS if batched else None, STEPS - array.skipped)
        numbers = [np.dtype(dtype).num for dtype in array.dtypes]
        return Check(self._positions[name], flags, array.skipped, len(axes), *[*axes, 0, 0, 0][:3], *(numbers * 3)[:3])

    def bind(self, tables: Mapping[str, Table], batched: bool, threads: int) -> Any:
        frame = [0] * (FRAME_HEADER + 2 * len(self._arguments))
        frame[GENERAL] = self.general
        for name, table in tables.items():
            position = self._positions[name]
            frame[position : position + 2] = table.address, 0 if table.shared else table.layout.dtype.itemsize
        team = Team(self.function, self._width, threads) if threads > 1 else None
        header = Plan(
            guard=self._guard,
            function=self.function,
            capacity=min((table.count for table in tables.values() if not table.shared), default=2**62)
            if batched
            else 1,
            is_chosen=any(isinstance(argument, Chosen) for argument in self._arguments.values()),
            frame_size=len(frame),
            arrays=len(self._arrays),
            array_type=id(np.ndarray),
            job=team.job if team else 0,
            share=team.share if team else 0,
        )
        plan = np.array([*header, *frame, *self._checks[batched]], np.int64)
        names = list(self._arrays)

        def refuse(status: int, arrays: tuple[Any, ...], count: int, length: int) -> NoReturn:
            if ~status >= len(names):
                raise WrongArgument(f"The kernel's tables do not hold {count} envs.")
            name = names[~status]
            raise WrongArgument.of(name, self._arrays[name], arrays[~status], count if batched else None, length)

        call = self._make_call(driver.driver(), plan.__array_interface__["data"][0], team, refuse)
        call.owned = plan, [table.memory for table in tables.values()]
        return call


def _address(name: str, program: Program, usual: Usual | None = None) -> int:
    """Of the program's machine code. LLVM is written only if the cache has no entry for its content."""
    name = unique_name(name, f"{program.digest}{usual}")

    @intrinsic
    def address_of_program(typing_context: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
            from lagrange_envs.compiler.backends.numba.function import function_text  # a warm start never needs it

            module = binding.parse_assembly(function_text(program, name, usual))
            module.triple, module.data_layout = builder.module.triple, builder.module.data_layout
            context.active_code_library.add_llvm_module(module)
            return builder.ptrtoint(ir.Function(builder.module, ir.FunctionType(I64, [I64] * 3), name), I64)

        return numba.int64(), generate

    if name not in _loaded:
        _loaded.setdefault(name, compile_cached(_shell, numba.int64(), name, address=address_of_program))
    return _loaded[name]()


def _shell() -> int:
    return address()  # type: ignore[name-defined]  # noqa: F821
