"""Runs a kernel's function itself on NumPy arrays, with no graph, so that a debugger can step through it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lagrange_envs.compiler.arguments import (
    Argument,
    Array,
    Chosen,
    Lookup,
    Slot,
    StepIndex,
    WrongArgument,
    arrays_among,
)
from lagrange_envs.compiler.program import Function, call_on_slots, has_steps
from lagrange_envs.compiler.table import Table


class Kernel:
    def __init__(self, functions: Sequence[Function], arguments: Mapping[str, Argument]) -> None:
        self._functions, self._arguments = functions, arguments

    def bind(self, tables: Mapping[str, Table], batched: bool, threads: int) -> Any:
        def call(count: int, length: int, /, **arrays: Any) -> int:
            memory = Memory(self._arguments, tables, arrays, count if batched else None, length)
            for function in self._functions:
                status = 0
                for memory.step in range(length if has_steps(self._arguments) else 1):
                    status |= self._run(function, memory)
                if status:
                    break
            return status

        return call

    def _run(self, function: Function, memory: "Memory") -> int:
        if not memory.envs.size:
            return 0
        with np.errstate(all="ignore"):
            written, reports = call_on_slots(function, self._arguments, memory.read)
        for slot, value in written.items():
            memory.write(slot, value)
        return sum(flag for flag, condition in reports.items() if np.any(condition))


class Memory:
    """The slots of one call, each as an array with an entry for each env that is served."""

    def __init__(
        self,
        arguments: Mapping[str, Argument],
        tables: Mapping[str, Table],
        arrays: Mapping[str, Any],
        count: int | None,
        length: int,
    ) -> None:
        for name, expected in arrays_among(arguments).items():
            array = arrays[name]
            is_right = isinstance(array, np.ndarray) and array.shape == expected.shape(count, length)
            if not is_right or array.dtype not in expected.dtypes:
                raise WrongArgument.of(name, expected, array, count, length)
        chosen = [arrays[name] for name, argument in arguments.items() if isinstance(argument, Chosen)]
        self.envs = chosen[0] if chosen else np.arange(1 if count is None else count)
        self.step, self._batched = 0, count is not None
        self._arguments, self._tables, self._arrays = arguments, tables, arrays
        self._carried: dict[Slot, Any] = {}
        self._read: dict[Slot, Any] = {}

    def read(self, slot: Slot) -> Any:
        if isinstance(self._arguments[slot.argument], StepIndex):
            return np.int64(self.step)
        if isinstance(self._arguments[slot.argument], Lookup):
            return self._arrays[slot.argument] if slot.argument in self._arrays else self._tables[slot.argument].memory
        if slot.argument not in self._tables and slot.argument not in self._arrays:
            return self._carried.get(slot, np.zeros(len(self.envs)))
        array, index = self._place(slot)
        is_real = isinstance(argument := self._arguments[slot.argument], Array) and "float" in argument.dtypes[0]
        value = self._read[slot] = np.array(array[index], float if is_real else None)[()]
        return value

    def write(self, slot: Slot, value: Any) -> None:
        if slot.argument not in self._tables and slot.argument not in self._arrays:
            self._carried[slot] = value
        elif value is not self._read[slot]:
            array, index = self._place(slot)
            array[index] = value

    def _place(self, slot: Slot) -> tuple[Any, tuple[Any, ...]]:
        argument = self._arguments[slot.argument]
        if isinstance(argument, Array):
            array = self._arrays[slot.argument]
            index = (
                self.envs if argument.per_env else None,
                self.step + argument.skipped if argument.per_step else None,
                None if argument.size is None else slot.column,
            )
            has_env_axis = self._batched or not argument.per_env
            return array if has_env_axis else array[None], tuple(part for part in index if part is not None)
        table = self._tables[slot.argument]
        lanes = table.blocks[slot.field]
        lanes = lanes if lanes.ndim == 2 else lanes[:, slot.column]
        if table.layout.width is None:
            return lanes, (0, 0)
        return lanes, (0 * self.envs if table.shared else self.envs // table.width, self.envs % table.width)
