"""Writes the instructions that move a block's values between a kernel's arguments and vectors."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lagrange_envs.compiler.arguments import Array, Carried, Chosen, Lookup, Slot
from lagrange_envs.compiler.backends.numba.assembly import ELEMENTS, Assembly, Value, constant
from lagrange_envs.compiler.backends.numba.driver import COUNT, FRAME_HEADER, GENERAL, LENGTH
from lagrange_envs.compiler.program import Program, dtype_of
from lagrange_envs.compiler.table import CACHE_LINE, Layout

BLOCKS_AHEAD = 4
REALS = (("float32",), ("float64",))
MOST_SHUFFLED = 24
"""Columns. LLVM would take minutes over the shuffles that transpose wider rows."""


class Memory:
    """Tables, and arrays whose rows lie end to end, move as whole vectors. Anything else moves lane by lane."""

    def __init__(self, code: Assembly, program: Program, frame: Value) -> None:
        self.code, self.program, self.arguments = code, program, program.arguments
        self.width, self.lanes = program.width, program.width if program.width > 1 else None
        self.count, self.length = (code.load(code.offset(frame, index, 8), "i64") for index in (COUNT, LENGTH))
        self.general = code.load(code.offset(frame, GENERAL, 8), "ptr")
        self._addresses, self._details = dict[str, Value](), dict[str, Value]()
        self._carried: dict[str, Value] = {}
        for position, (name, argument) in enumerate(self.arguments.items()):
            entry = code.offset(frame, FRAME_HEADER + 2 * position, 8)
            self._addresses[name], self._details[name] = (
                code.load(entry, "ptr"),
                code.load(code.offset(entry, 8), "i64"),
            )
            if isinstance(argument, Carried):
                self._carried[name] = code.stack(8 * self.width * argument.size)
        self._chosen = next((name for name, each in self.arguments.items() if isinstance(each, Chosen)), None)
        self.step = constant(0)

    def is_shared(self, table: str) -> Value:
        return self.code.binary("icmp eq", self._details[table], 0)

    def begin_block(self, first: Value, stop: Value) -> None:
        """Of the envs from `first` on, or with `Chosen`, those entries of the list."""
        code, whole = self.code, constant(self.width)
        self._first, self._served = first, code.minimum(code.binary("sub", stop, first), whole)
        self._is_partial = code.binary("icmp ult", self._served, self.width)
        for name, place in self._carried.items():
            size = self.arguments[name].size * self.width  # type: ignore[union-attr, operator]
            code.store(place, constant(0, "i64", size))

    def prefetch(self, slots: Iterable[Slot]) -> None:
        """Ask for these slots of a later block. A block takes too long for the CPU to see that they are a stream."""
        code = self.code
        ahead = code.binary("add", code.binary("and", self._first, -self.width), BLOCKS_AHEAD * self.width)
        hints = [constant(hint, "i32") for hint in (0, 3, 1)]  # to read, into every cache, as data
        for slot in slots:
            size = np.dtype(dtype_of(self.arguments, slot)).itemsize * self.width
            # In a table and in an array alike, a field's columns fill the bytes from its first.
            start = self._place(slot._replace(column=0), ahead)
            for offset in range(slot.column * size, (slot.column + 1) * size):
                if offset % CACHE_LINE == 0:
                    code.call("llvm.prefetch.p0", "void", None, code.offset(start, offset), *hints)

    def read(self, slot: Slot, element: str, varies: bool) -> Value:
        code, argument = self.code, self.arguments[slot.argument]
        stored = ELEMENTS[dtype_of(self.arguments, slot)]
        if isinstance(argument, Carried):
            return code.load(self._carried_place(slot), element, self.lanes)
        if isinstance(argument, Lookup):
            return self._converted(code.load(self._addresses[slot.argument], stored), element)
        if not isinstance(argument, Layout | Array):
            return self.step
        if not varies:
            return self._converted(code.load(self._place(slot, constant(0)), stored), element)
        if self._moves_by_lane(slot.argument):
            entries = [code.load(self._place(slot, self._env(constant(lane))), stored) for lane in range(self.width)]
            return self._converted(code.vector(entries) if self.lanes else entries[0], element)
        if isinstance(argument, Layout):
            return self._converted(code.load(self._block_place(slot), stored, self.lanes), element)
        if self.lanes and (argument.size or 1) > MOST_SHUFFLED and argument.dtypes in REALS:
            return self._converted(self._gathered_column(slot, argument.size or 1, stored), element)
        rows, size = self._read_rows(slot.argument, argument, element), argument.size or 1
        if self.lanes is None:
            return code.lane(rows, slot.column)
        return code.shuffle(rows, rows, range(slot.column, size * self.width, size))

    def take(self, lookup: str, last: Value, index: Value) -> Value:
        """`last` is what `read` gives for the lookup. Any index, NaN too, is kept within the entries."""
        code, (element, lanes, _) = self.code, index
        index = code.select(code.binary("fcmp olt", index, last), index, last)
        index = code.select(code.binary("fcmp ogt", index, 0), index, constant(0, element, lanes))
        place = code.binary("add", code.cast("fptosi", index, "i32"), 1)
        stored = ELEMENTS[dtype_of(self.arguments, Slot(lookup))]
        return self._converted(code.gather(self._addresses[lookup], place, stored), element)

    def write(self, values: Mapping[Slot, Value]) -> None:
        """An array's columns must all come at once."""
        code, by_lane, rows = self.code, dict[Slot, Value](), dict[str, list[Value]]()
        for slot, value in values.items():
            argument = self.arguments[slot.argument]
            if isinstance(argument, Carried):
                code.store(self._carried_place(slot), value)
                continue
            value = self._converted(value, ELEMENTS[dtype_of(self.arguments, slot)])
            if self._moves_by_lane(slot.argument) or (self.lanes is None and isinstance(argument, Array)):
                by_lane[slot] = value
            elif isinstance(argument, Layout):
                code.store(self._block_place(slot), value)
            else:
                rows.setdefault(slot.argument, []).append(value)
        for name, columns in rows.items():
            self._write_rows(name, columns)
        if by_lane:
            self._write_by_lane(by_lane)

    def _moves_by_lane(self, name: str) -> bool:
        return self._chosen is not None or getattr(self.arguments[name], "per_step", False)

    def _env(self, lane: Value) -> Value:
        """Lanes past the last env repeat it."""
        code = self.code
        position = code.binary("add", self._first, code.minimum(lane, code.binary("sub", self._served, 1)))
        if self._chosen is None:
            return position
        chosen = code.load(code.offset(self._addresses[self._chosen], position, 8), "i64")
        return code.minimum(chosen, code.binary("sub", self.count, 1))

    def _place(self, slot: Slot, env: Value) -> Value:
        """Of one env's number."""
        code, argument, start = self.code, self.arguments[slot.argument], self._addresses[slot.argument]
        size = np.dtype(dtype_of(self.arguments, slot)).itemsize
        if isinstance(argument, Layout):
            width = argument.width or 1
            block = code.offset(start, code.binary("udiv", env, width), self._details[slot.argument])
            lane = code.offset(block, code.binary("urem", env, width), size)
            return code.offset(lane, argument.dtype.fields[slot.field][1] + slot.column * width * size)  # type: ignore[index]
        assert isinstance(argument, Array)
        row = env
        if argument.per_step:
            rows = code.binary("mul", env, code.binary("add", self.length, argument.skipped))
            row = code.binary("add", rows, code.binary("add", self.step, argument.skipped))
        return code.offset(code.offset(start, row, (argument.size or 1) * size), slot.column * size)

    def _block_place(self, slot: Slot) -> Value:
        return self._place(slot, self.code.binary("and", self._first, -self.width))

    def _carried_place(self, slot: Slot) -> Value:
        return self.code.offset(self._carried[slot.argument], 8 * self.width * slot.column)

    def _gathered_column(self, slot: Slot, size: int, stored: str) -> Value:
        code = self.code
        lanes = Value("i64", self.width, f"<{', '.join(f'i64 {lane}' for lane in range(self.width))}>")
        rows = code.minimum(lanes, code.spread(code.binary("sub", self._served, 1), self.width))
        return code.gather(self._place(slot, self._first), code.binary("mul", rows, size), stored)

    def _read_rows(self, name: str, argument: Array, element: str) -> Value:
        """The block's rows end to end, from whichever dtype the array has."""
        code, after, loaded = self.code, self.code.new_name(), []
        for index, dtype in enumerate(argument.dtypes):
            if index < len(argument.dtypes) - 1:
                here, other = code.new_name(), code.new_name()
                code.fork(code.binary("icmp eq", self._details[name], index), here, other)
                code.enter(here)
            size = argument.size or 1
            rows = code.load(
                self._padded_rows(name, size * np.dtype(dtype).itemsize), ELEMENTS[dtype], size * self.width
            )
            loaded.append((self._converted(rows, element), code.block))
            code.jump(after)
            code.enter(other if index < len(argument.dtypes) - 1 else after)
        return code.merge(*loaded)

    def _padded_rows(self, name: str, row: int) -> Value:
        """Where a whole block's rows of `row` bytes can be read. Those of a partial block are copied, and filled up."""
        code = self.code
        rows = code.offset(self._addresses[name], self._first, row)
        if self.lanes is None:
            return rows
        padded = code.stack(row * self.width)
        with code.only_if(self._is_partial, likely=False), code.counting(constant(0), constant(self.width)) as lane:
            source = code.offset(self._addresses[name], self._env(lane), row)
            code.copy(code.offset(padded, lane, row), source, constant(row))
        return code.select(self._is_partial, padded, rows)

    def _write_rows(self, name: str, columns: list[Value]) -> None:
        code, argument = self.code, self.arguments[name]
        assert isinstance(argument, Array) and len(columns) == (argument.size or 1)
        size = len(columns)
        if size > MOST_SHUFFLED:
            self._write_wide_rows(name, columns, np.dtype(argument.dtypes[0]).itemsize)
            return
        while len(columns) > 1:
            pairs = zip(columns[::2], [*columns[1::2], columns[-1]], strict=False)
            columns = [code.shuffle(left, right, range(2 * (left.lanes or 1))) for left, right in pairs]
        order = [column * self.width + lane for lane in range(self.width) for column in range(size)]
        row = size * np.dtype(argument.dtypes[0]).itemsize
        rows, padded = code.offset(self._addresses[name], self._first, row), code.stack(row * self.width)
        code.store(code.select(self._is_partial, padded, rows), code.shuffle(columns[0], columns[0], order))
        with code.only_if(self._is_partial, likely=False):
            code.copy(rows, padded, code.binary("mul", self._served, row))

    def _write_wide_rows(self, name: str, columns: list[Value], itemsize: int) -> None:
        code, spilled = self.code, self.code.stack(len(columns) * self.width * itemsize)
        for index, column in enumerate(columns):
            code.store(code.offset(spilled, index * self.width, itemsize), column)
        with code.counting(constant(0), self._served) as lane:
            source, row = code.offset(spilled, lane, itemsize), self._place(Slot(name), self._env(lane))
            with code.counting(constant(0), constant(len(columns))) as place:
                entry = code.load(code.offset(source, place, self.width * itemsize), columns[0].element)
                code.store(code.offset(row, place, itemsize), entry)

    def _write_by_lane(self, values: Mapping[Slot, Value]) -> None:
        code, spilled = self.code, {slot: self.code.stack(8 * self.width) for slot in values}
        for slot, value in values.items():
            code.store(spilled[slot], value)

        def write(slots: Any, lane: Value, env: Value) -> None:
            for slot in slots:
                element = values[slot].element
                entry = code.compute("ptr", None, f"getelementptr {element}, {spilled[slot]}, {lane}")
                code.store(self._place(slot, env), code.load(entry, element))

        with code.counting(constant(0), self._served) as lane:
            env = self._env(lane)
            write(values, lane, env)
            in_tables = [slot for slot in values if isinstance(self.arguments[slot.argument], Layout)]
            if in_tables and self.lanes:
                with code.only_if(code.binary("icmp eq", code.binary("add", env, 1), self.count), likely=False):
                    end = code.binary("and", code.binary("add", env, self.width), -self.width)
                    with code.counting(self.count, end) as padding:
                        write(in_tables, lane, padding)

    def _converted(self, value: Value, element: str) -> Value:
        conversions = {
            ("double", "float"): "fptrunc",
            ("float", "double"): "fpext",
            ("i1", "i8"): "zext",
            ("i64", "double"): "sitofp",
            ("i64", "float"): "sitofp",
        }
        if (value.element, element) == ("i8", "i1"):
            return self.code.binary("icmp ne", value, 0)
        return (
            value if value.element == element else self.code.cast(conversions[value.element, element], value, element)
        )
