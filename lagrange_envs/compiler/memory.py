"""A kernel's view of the NumPy arrays that it is called with. Nothing here checks bounds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir

from lagrange_envs.compiler.control import as_integer, integers
from lagrange_envs.compiler.lanes import Lanes, Mask, Number
from lagrange_envs.compiler.trace import F64, I64, Trace, vector_type

ELEMENTS = {"float64": F64, "float32": ir.FloatType(), "bool": ir.IntType(8)}


@dataclass(frozen=True)
class Block:
    """The envs `first` to `first + count` that one pass of a kernel's loop serves."""

    trace: Trace
    first: ir.Value
    count: ir.Value
    argument: Lanes
    """The whole number that the kernel was called with."""
    status: ir.Value

    def report(self, flag: int, condition: Any) -> None:
        """Set `flag` in the kernel's return value if `condition` holds for some env."""
        trace = self.trace
        raised = condition.any() if isinstance(condition, Mask) else Mask.element(bool(condition))
        trace.store(trace.or_(trace.load(self.status), trace.select(raised, I64(flag), I64(0))), self.status)

    def is_full(self) -> ir.Value:
        return self.trace.icmp_signed("==", self.count, I64(self.trace.width))

    def scratch(self, count: int) -> Slots:
        """Room for `count` values for each env."""
        return Slots(self.trace, self.trace.scratch(F64, count * self.trace.width), self.trace.width)


@dataclass(frozen=True)
class Slots:
    """Values laid end to end, each `width` floats long. An index may be a `Lanes` that all envs share."""

    trace: Trace
    start: ir.Value
    width: int

    def _address(self, index: Number) -> ir.Value:
        trace = self.trace
        offset = (
            trace.mul(as_integer(trace, index), I64(self.width))
            if isinstance(index, Lanes)
            else I64(int(index) * self.width)
        )
        return _pointer(trace, trace.gep(self.start, [offset]), vector_type(F64, self.width))

    def __getitem__(self, index: Number) -> Lanes:
        return Lanes(self.trace, self.trace.load(self._address(index), align=8))

    def __setitem__(self, index: Number, value: Number) -> None:
        self.trace.store(Lanes.vector_of(self.trace, value, self.width), self._address(index), align=8)

    def read(self, count: int, offset: Number = 0) -> list[Lanes]:
        return [self[offset + index] for index in range(count)]

    def write(self, values: Sequence[Number], offset: Number = 0) -> None:
        for index, value in enumerate(values):
            self[offset + index] = value


class Record:
    """`Slots` by name: a field of a `Layout` reads and writes as an attribute."""

    def __init__(self, slots: Slots, layout: Mapping[str, int | slice]) -> None:
        self.__dict__.update(slots=slots, layout=layout)

    def __getattr__(self, name: str) -> Any:
        place = self.layout[name]
        return self.slots[place] if isinstance(place, int) else self.slots.read(place.stop - place.start, place.start)

    def __setattr__(self, name: str, value: Any) -> None:
        place = self.layout[name]
        self.slots.write(*(([value], place) if isinstance(place, int) else (value, place.start)))


@dataclass(frozen=True)
class Array:
    """One of a kernel's C-contiguous arrays."""

    block: Block
    start: ir.Value

    def shared(self) -> Slots:
        """As float64 values that all envs share."""
        return Slots(self.block.trace, _pointer(self.block.trace, self.start, F64), 1)

    def table(self) -> Slots:
        """As the `memory` of a `Table`: this block's fields."""
        trace, floats = self.block.trace, self.shared()
        fields_per_env = trace.load(_pointer(trace, self.start, I64))
        offset = trace.add(trace.mul(self.block.first, fields_per_env), I64(TABLE_HEADER))
        return replace(floats, start=trace.gep(floats.start, [offset]), width=trace.width)

    def rows(self, length: Number, dtype: str = "float64") -> Rows:
        """As one row of `length` entries for each env."""
        return Rows(self.block, _pointer(self.block.trace, self.start, ELEMENTS[dtype]), length)


TABLE_HEADER = 8
"""Floats before a table's data, a cache line. The first word is its fields for each env, 0 if they are shared."""


@dataclass(frozen=True)
class Rows:
    """A row-major array as users pass and receive it, transposed to and from lanes."""

    block: Block
    start: ir.Value
    length: Number

    def _address(self, lane: ir.Value, column: ir.Value) -> ir.Value:
        trace = self.block.trace
        row = trace.mul(trace.add(self.block.first, lane), as_integer(trace, self.length))
        return trace.gep(self.start, [trace.add(row, column)])

    def _is_whole_row(self, count: int) -> bool:
        return isinstance(self.length, int) and self.length == count and self.block.trace.width > 1

    def read(self, count: int, offset: Number = 0) -> list[Lanes]:
        """`count` float columns from `offset` on. Lanes past the last env repeat it."""
        trace = self.block.trace
        if not self._is_whole_row(count):
            columns = self._gather(count, offset)
        else:
            with trace.if_else(self.block.is_full(), likely=True) as (full, partial):
                with full:
                    fast, fast_block = self._load_whole(count), trace.block
                with partial:
                    slow, slow_block = self._gather(count, offset), trace.block
            columns = [trace.phi(column.type) for column in fast]
            for column, loaded, gathered in zip(columns, fast, slow, strict=True):
                column.add_incoming(loaded, fast_block)
                column.add_incoming(gathered, slow_block)
        return [Lanes(trace, trace.fpext(column, ir.VectorType(F64, trace.width))) for column in columns]

    def _load_whole(self, count: int) -> list[ir.Value]:
        trace = self.block.trace
        size = count * trace.width
        whole = ir.VectorType(self.start.type.pointee, size)
        rows = trace.load(_pointer(trace, self._address(I64(0), I64(0)), whole), align=1)
        return [trace.permute(rows, rows, list(range(column, size, count))) for column in range(count)]

    def _gather(self, count: int, offset: Number) -> list[ir.Value]:
        trace = self.block.trace
        last, offset = trace.sub(self.block.count, I64(1)), as_integer(trace, offset)
        columns = [ir.VectorType(self.start.type.pointee, trace.width)(ir.Undefined)] * count
        for lane in map(I64, range(trace.width)):
            row = self._address(trace.select(trace.icmp_signed("<", lane, last), lane, last), offset)
            entries = [trace.load(trace.gep(row, [I64(index)]), align=1) for index in range(count)]
            columns = [trace.insert_element(*pair, lane) for pair in zip(columns, entries, strict=True)]
        return columns

    def write(self, values: Sequence[Any], offset: Number = 0) -> None:
        """Store `values` as the columns from `offset` on."""
        trace = self.block.trace
        columns = [self._converted(value) for value in values]
        if not self._is_whole_row(len(columns)):
            return self._scatter(columns, as_integer(trace, offset))
        with trace.if_else(self.block.is_full(), likely=True) as (full, partial):
            with full:
                self._store_whole(columns)
            with partial:
                self._scatter(columns, I64(0))

    def write_chosen(self, values: Sequence[Number], choices: Slots, first: Number = 0) -> None:
        """Fill each row with `values[choices[first]]`, `values[choices[first + 1]]` and so on."""
        trace = self.block.trace
        pool = self.block.scratch(len(values))
        pool.write(values)
        with integers(trace, I64(0), as_integer(trace, self.length)) as column:
            choice = Slots(trace, trace.gep(choices.start, [column]), 1)[first]
            self._scatter([self._converted(pool[choice])], column)

    def _converted(self, value: Any) -> ir.Value:
        trace, element = self.block.trace, self.start.type.pointee
        target = ir.VectorType(element, trace.width)
        if isinstance(element, ir.IntType):
            return trace.zext(Mask.vector_of(trace, value, trace.width), target)
        return trace.fptrunc(Lanes.vector_of(trace, value, trace.width), target)

    def _store_whole(self, columns: list[ir.Value]) -> None:
        trace, count = self.block.trace, len(columns)
        while len(columns) > 1:
            pairs = zip(columns[::2], [*columns[1::2], columns[-1]], strict=False)
            columns = [trace.permute(left, right, list(range(2 * left.type.count))) for left, right in pairs]
        order = [column * trace.width + lane for lane in range(trace.width) for column in range(count)]
        rows = trace.permute(columns[0], columns[0], order)
        trace.store(rows, _pointer(trace, self._address(I64(0), I64(0)), rows.type), align=1)

    def _scatter(self, columns: list[ir.Value], offset: ir.Value) -> None:
        trace, element = self.block.trace, self.start.type.pointee
        spilled = [trace.scratch(column.type) for column in columns]
        for column, place in zip(columns, spilled, strict=True):
            trace.store(column, place)
        with integers(trace, I64(0), self.block.count) as lane:
            row = self._address(lane, offset)
            for index, place in enumerate(spilled):
                entry = trace.load(trace.gep(_pointer(trace, place, element), [lane]))
                trace.store(entry, trace.gep(row, [I64(index)]))


def _pointer(trace: Trace, address: ir.Value, kind: ir.Type) -> ir.Value:
    """`address` as a pointer to `kind`."""
    return trace.bitcast(address, kind.as_pointer())
