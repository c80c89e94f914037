"""Builds the text of one LLVM function. llvmlite's own objects would take many times as long."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

ELEMENTS = {"float64": "double", "float32": "float", "int64": "i64", "bool": "i8"}
SUFFIXES = {"double": "f64", "float": "f32"}
WEIGHTS = {None: "", True: ", !prof !0", False: ", !prof !1"}
METADATA = '!0 = !{!"branch_weights", i32 1000, i32 1}\n!1 = !{!"branch_weights", i32 1, i32 1000}\n'


class Value(NamedTuple):
    """A register or a constant: a scalar, or a vector of `lanes`. As text, it has its type in front."""

    element: str
    lanes: int | None
    name: str

    @property
    def type(self) -> str:
        return type_of(self.element, self.lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


def type_of(element: str, lanes: int | None) -> str:
    return element if lanes is None else f"<{lanes} x {element}>"


def constant(value: Any, element: str = "i64", lanes: int | None = None) -> Value:
    if element in SUFFIXES:
        with np.errstate(over="ignore"):
            text = f"0x{struct.pack('>d', np.float32(value) if element == 'float' else value).hex()}"
    else:
        text = str(int(value))
    return Value(element, lanes, text if lanes is None else f"splat ({element} {text})")


class Assembly:
    def __init__(self) -> None:
        self.block = "entry"
        self._lines: list[str] = []
        self._allocations: list[str] = []
        self._declarations: dict[str, None] = {}
        self._names = 0

    def text(self, header: str) -> str:
        body = "\n".join([*self._allocations, *self._lines])
        return "\n".join([f"define {header} {{\nentry:\n{body}\n}}", *self._declarations, METADATA])

    def new_name(self) -> str:
        self._names += 1
        return f"v{self._names}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def compute(self, element: str, lanes: int | None, instruction: str) -> Value:
        value = Value(element, lanes, f"%{self.new_name()}")
        self._lines.append(f"{value.name} = {instruction}")
        return value

    def binary(self, instruction: str, first: Value, second: Value | int) -> Value:
        name = second.name if isinstance(second, Value) else constant(second, first.element, first.lanes).name
        element = "i1" if "cmp" in instruction else first.element
        return self.compute(element, first.lanes, f"{instruction} {first}, {name}")

    def cast(self, instruction: str, value: Value, element: str) -> Value:
        if element == value.element:
            return value
        return self.compute(element, value.lanes, f"{instruction} {value} to {type_of(element, value.lanes)}")

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        return self.compute(if_true.element, if_true.lanes, f"select {condition}, {if_true}, {if_false}")

    def minimum(self, first: Value, second: Value) -> Value:
        """Of unsigned integers."""
        return self.select(self.binary("icmp ult", first, second), first, second)

    def call(self, name: str, element: str, lanes: int | None, *operands: Value) -> Value:
        result = type_of(element, lanes)
        self._declarations[f"declare {result} @{name}({', '.join(value.type for value in operands)})"] = None
        instruction = f"call {result} @{name}({', '.join(map(str, operands))})"
        if element != "void":
            return self.compute(element, lanes, instruction)
        self.do(instruction)
        return Value(element, None, "")

    def intrinsic(self, name: str, *operands: Value) -> Value:
        element, lanes, _ = operands[0]
        suffix = SUFFIXES[element] if lanes is None else f"v{lanes}{SUFFIXES[element]}"
        return self.call(f"llvm.{name}.{suffix}", element, lanes, *operands)

    def shuffle(self, first: Value, second: Value, order: Sequence[int]) -> Value:
        mask = f"<{len(order)} x i32> <{', '.join(f'i32 {index}' for index in order)}>"
        return self.compute(first.element, len(order), f"shufflevector {first}, {second}, {mask}")

    def spread(self, value: Value, lanes: int | None) -> Value:
        """A scalar in every lane."""
        if value.lanes == lanes:
            return value
        single = self.vector([value])
        return self.shuffle(single, single, [0] * (lanes or 1))

    def vector(self, scalars: Sequence[Value]) -> Value:
        vector = Value(scalars[0].element, len(scalars), "poison")
        for lane, scalar in enumerate(scalars):
            vector = self.compute(vector.element, vector.lanes, f"insertelement {vector}, {scalar}, i32 {lane}")
        return vector

    def lane(self, vector: Value, lane: int) -> Value:
        return self.compute(vector.element, None, f"extractelement {vector}, i32 {lane}") if vector.lanes else vector

    def any(self, mask: Value) -> Value:
        if mask.lanes is None:
            return mask
        return self.binary("icmp ne", self.compute(f"i{mask.lanes}", None, f"bitcast {mask} to i{mask.lanes}"), 0)

    def stack(self, size: int) -> Value:
        """`size` bytes, reserved once however often the current code runs."""
        place = Value("ptr", None, f"%{self.new_name()}")
        self._allocations.append(f"{place.name} = alloca [{size} x i8], align {64 if size >= 64 else 8}")
        return place

    def offset(self, pointer: Value, count: Value | int, scale: Value | int = 1) -> Value:
        """`count` times `scale` bytes further on."""
        distance = self.binary("mul", count if isinstance(count, Value) else constant(count), scale)
        return self.compute("ptr", None, f"getelementptr i8, {pointer}, {distance}")

    def load(self, pointer: Value, element: str, lanes: int | None = None) -> Value:
        return self.compute(element, lanes, f"load {type_of(element, lanes)}, {pointer}, align 1")

    def gather(self, start: Value, index: Value, element: str) -> Value:
        """The real number at an index of an array, or at each of a vector of them."""
        lanes = index.lanes
        pointer = self.compute("ptr", lanes, f"getelementptr {element}, {start}, {index}")
        if lanes is None:
            return self.load(pointer, element)
        rest = constant(1, "i32"), constant(1, "i1", lanes), constant(0, element, lanes)
        return self.call(f"llvm.masked.gather.v{lanes}{SUFFIXES[element]}.v{lanes}p0", element, lanes, pointer, *rest)

    def store(self, pointer: Value, value: Value) -> None:
        self.do(f"store {value}, {pointer}, align 1")

    def copy(self, target: Value, source: Value, size: Value) -> None:
        self.call("llvm.memcpy.p0.p0.i64", "void", None, target, source, size, constant(0, "i1"))

    def enter(self, block: str) -> None:
        self._lines.append(f"{block}:")
        self.block = block

    def jump(self, block: str) -> None:
        self.do(f"br label %{block}")

    def fork(self, condition: Value, if_true: str, if_false: str, likely: bool | None = None) -> None:
        self.do(f"br {condition}, label %{if_true}, label %{if_false}{WEIGHTS[likely]}")

    def merge(self, *incoming: tuple[Value, str]) -> Value:
        """The value that came from whichever block ran last."""
        value = incoming[0][0]
        sources = ", ".join(f"[{source.name}, %{block}]" for source, block in incoming)
        return self.compute(value.element, value.lanes, f"phi {value.type} {sources}")

    def variable(self, start: Value, coming_from: str) -> tuple[Value, int]:
        """A `merge` at the top of a loop, and the handle by which `continue_with` gives its next value."""
        return self.merge((start, coming_from)), len(self._lines) - 1

    def continue_with(self, handle: int, value: Value) -> None:
        self._lines[handle] += f", [{value.name}, %{self.block}]"

    @contextmanager
    def only_if(self, condition: Value, likely: bool | None = None) -> Iterator[None]:
        inside, after = self.new_name(), self.new_name()
        self.fork(condition, inside, after, likely)
        self.enter(inside)
        yield
        self.jump(after)
        self.enter(after)

    @contextmanager
    def counting(self, start: Value, stop: Value, step: int = 1) -> Iterator[Value]:
        """Run the `with` body for each integer in `range(start, stop, step)`."""
        before, test = self.block, self.new_name()
        body, after = self.new_name(), self.new_name()
        self.jump(test)
        self.enter(test)
        index, handle = self.variable(start, before)
        self.fork(self.binary("icmp slt", index, stop), body, after)
        self.enter(body)
        yield index
        self.continue_with(handle, self.binary("add", index, step))
        self.jump(test)
        self.enter(after)
