"""A pure function of named arguments, recorded as a graph from the slots that it reads to those that it writes."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from lagrange_envs.compiler.arguments import Argument, Array, Carried, Lookup, Slot, StepIndex
from lagrange_envs.compiler.graph import PER_BLOCK, PER_CALL, PER_STEP, Graph, Node
from lagrange_envs.compiler.kinds import Kind
from lagrange_envs.compiler.schedule import digest
from lagrange_envs.compiler.table import Layout

Function = Callable[..., Mapping[str, Any]]
"""Takes each argument's values by keyword: a dict for a table, else a list or a single number.

It returns new values in the same form for what it changes, and under "report" a dict from flags to conditions.
A call returns the union of the flags whose condition held for some env.
"""


class Program:
    def __init__(self, function: Function, arguments: Mapping[str, Argument], width: int, precision: str) -> None:
        self.arguments, self.width, self.precision = arguments, width, precision
        self.inputs: dict[Slot, Node] = {}
        with Graph().recording() as graph:
            values, self.reports = call_on_slots(function, arguments, lambda slot: self._input(graph, slot))
            self.outputs = {
                slot: graph.promoted(value, self.inputs[slot].kind)
                for slot, value in values.items()
                if value is not self.inputs[slot]
            }
            self.reports = {flag: graph.promoted(value, Kind.BOOLEAN) for flag, value in self.reports.items()}

    @cached_property
    def digest(self) -> str:
        """Of all that decides the compiled code."""
        graph = digest([*self.outputs.values(), *self.reports.values()])
        return f"{graph}{self.arguments}{list(self.outputs)}{list(self.reports)}{self.width}{self.precision}"

    def _input(self, graph: Graph, slot: Slot) -> Node:
        argument, dtype = self.arguments[slot.argument], dtype_of(self.arguments, slot)
        kind = {"f": Kind.REAL, "i": Kind.INTEGER, "b": Kind.BOOLEAN}[np.dtype(dtype).kind]
        if isinstance(argument, Layout):
            varies, per_step = argument.width is not None, False
        elif isinstance(argument, Array):
            varies, per_step = argument.per_env, argument.per_step
        elif isinstance(argument, Lookup):
            varies, per_step = False, False
        else:
            varies, per_step = isinstance(argument, Carried), True
        depth = PER_STEP if per_step else PER_BLOCK if varies else PER_CALL
        node = self.inputs[slot] = graph.input(slot, kind, depth, varies)
        return node


def dtype_of(arguments: Mapping[str, Argument], slot: Slot) -> str:
    argument = arguments[slot.argument]
    if isinstance(argument, Layout):
        return next(field.dtype for field in argument.fields if field.name == slot.field)
    if isinstance(argument, Array):
        return argument.dtypes[0]
    if isinstance(argument, Lookup):
        return argument.dtype
    return "int64" if isinstance(argument, StepIndex) else "float64"


def has_steps(arguments: Mapping[str, Argument]) -> bool:
    return any(
        isinstance(each, StepIndex) or (isinstance(each, Array) and each.per_step) for each in arguments.values()
    )


def call_on_slots(
    function: Function, arguments: Mapping[str, Argument], read: Callable[[Slot], Any]
) -> tuple[dict[Slot, Any], Mapping[int, Any]]:
    """What the function writes to each slot and what it reports, given what `read` finds in each slot."""
    slots = {name: found for name, argument in arguments.items() if (found := _slots(name, argument)) is not None}
    returned = dict(function(**{name: _read(group, read) for name, group in slots.items()}))
    reports, written = returned.pop("report", {}), dict[Slot, Any]()
    for name, value in returned.items():
        _assign(slots[name], value, written)
    return written, reports


def _slots(name: str, argument: Argument) -> Any:
    def column(field: str | None, size: int | None) -> Any:
        return Slot(name, field) if size is None else [Slot(name, field, index) for index in range(size)]

    if isinstance(argument, Layout):
        return {field: column(field, shape[0] if shape else None) for field, _, shape in argument.fields}
    if isinstance(argument, Array | Carried):
        return column(None, argument.size)
    return Slot(name) if isinstance(argument, StepIndex | Lookup) else None


def _read(slots: Any, read: Callable[[Slot], Any]) -> Any:
    if isinstance(slots, dict):
        return {field: _read(group, read) for field, group in slots.items()}
    return read(slots) if isinstance(slots, Slot) else [read(slot) for slot in slots]


def _assign(slots: Any, value: Any, written: dict[Slot, Any]) -> None:
    if isinstance(slots, dict):
        for field in value:
            _assign(slots[field], value[field], written)
    elif isinstance(slots, Slot):
        written[slots] = value
    else:
        written.update(zip(slots, value, strict=True))
