"""The LLVM function that a kernel's body is recorded into."""

import struct
from typing import Any

from llvmlite import ir

F64, I64, I1 = ir.DoubleType(), ir.IntType(64), ir.IntType(1)


class Line(ir.Value):
    """A vector constant or instruction, held as its text.

    Every process records its kernels to find them in the cache, and llvmlite's own objects would
    make that take seconds.
    """

    def __init__(self, kind: ir.VectorType, reference: str, text: str = "") -> None:
        self.type, self.reference, self.text = kind, reference, text

    def get_reference(self) -> str:
        return self.reference

    def __str__(self) -> str:
        return self.text or f"{self.type} {self.reference}"


class Trace(ir.IRBuilder):
    """Records operations on `width` envs at a time."""

    def __init__(self, function: ir.Function, width: int) -> None:
        super().__init__(function.append_basic_block())
        self.width = width
        self._lines = 0
        self._intrinsics: set[str] = set()

    def emit(self, kind: ir.VectorType, operation: str) -> Line:
        self._lines += 1
        line = Line(kind, f"%v{self._lines}", f"%v{self._lines} = {operation}")
        self._insert(line)
        return line

    def binary(self, instruction: str, kind: ir.VectorType, first: ir.Value, second: ir.Value) -> Line:
        return self.emit(kind, f"{instruction} {first.type} {first.get_reference()}, {second.get_reference()}")

    def reinterpret(self, value: ir.Value, element: ir.Type) -> Line:
        kind = vector_type(element, value.type.count)
        return self.emit(kind, f"bitcast {_typed(value)} to {kind}")

    def choose(self, *operands: ir.Value) -> Line:
        return self.emit(operands[1].type, f"select {_typed(*operands)}")

    def permute(self, first: ir.Value, second: ir.Value, order: list[int]) -> Line:
        mask = f"<{len(order)} x i32> <{', '.join(f'i32 {index}' for index in order)}>"
        return self.emit(
            ir.VectorType(first.type.element, len(order)), f"shufflevector {_typed(first, second)}, {mask}"
        )

    def intrinsic(self, name: str, *operands: ir.Value) -> Line:
        kind = operands[0].type
        name = f"llvm.{name}.v{kind.count}f64"
        if name not in self._intrinsics:
            self._intrinsics.add(name)
            ir.Function(self.module, ir.FunctionType(kind, [kind] * len(operands)), name)
        return self.emit(kind, f"call {kind} @{name}({_typed(*operands)})")

    def scratch(self, kind: ir.Type, count: int = 1) -> ir.Value:
        """Stack space, reserved once however often the current code runs."""
        with self.goto_entry_block():
            return self.alloca(kind, count)


_VECTOR_TYPES: dict[tuple[int, int], ir.VectorType] = {}


def vector_type(element: ir.Type, width: int) -> ir.VectorType:
    """For `F64`, `I64` or `I1`. Shared, so that each type's text is made once."""
    key = id(element), width
    return _VECTOR_TYPES.get(key) or _VECTOR_TYPES.setdefault(key, ir.VectorType(element, width))


def constant(element: ir.Type, width: int, value: Any) -> Line:
    literal = f"0x{struct.pack('>d', value).hex()}" if element is F64 else int(value)
    return Line(vector_type(element, width), f"<{', '.join([f'{element} {literal}'] * width)}>")


def _typed(*values: ir.Value) -> str:
    return ", ".join([f"{value.type} {value.get_reference()}" for value in values])
