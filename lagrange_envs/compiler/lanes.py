"""Values that hold one number for each env of a block, and record the arithmetic done to them."""

from __future__ import annotations

from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from llvmlite import ir

from lagrange_envs.compiler.trace import F64, I1, I64, Trace, constant, vector_type

Number = Any
"""A float, a NumPy array, `Lanes` or a `Dual`: physics and tasks are written once, for all four."""


class Traced:
    """A vector in a `Trace`. One of width 1 is the same for every env, and widens where it meets another."""

    element: ClassVar[ir.Type]
    __array_ufunc__ = None  # makes NumPy scalars defer to the reflected operators

    def __init__(self, trace: Trace, vector: ir.Value) -> None:
        self.trace, self.vector, self.width = trace, vector, vector.type.count

    @classmethod
    def vector_of(cls, trace: Trace, value: Any, width: int) -> ir.Value:
        if not isinstance(value, Traced):
            return constant(cls.element, width, value)
        return value.vector if value.width == width else trace.permute(value.vector, value.vector, [0] * width)

    def operands(self, *values: Any) -> list[ir.Value]:
        width = max([value.width for value in values if isinstance(value, Traced)])
        return [self.vector_of(self.trace, value, width) for value in values]

    def apply(self, instruction: str, first: Any, second: Any) -> Self:
        left, right = self.operands(first, second)
        return type(self)(self.trace, self.trace.binary(instruction, left.type, left, right))

    def compare(self, instruction: str, other: Any) -> Mask:
        left, right = self.operands(self, other)
        return Mask(self.trace, self.trace.binary(instruction, vector_type(I1, left.type.count), left, right))

    def __bool__(self) -> NoReturn:
        raise TypeError("Cannot branch on a value that differs between envs")


class Mask(Traced):
    """One truth value for each env."""

    element = I1

    def __and__(self, other: Any) -> Mask:
        return self.apply("and", self, other)

    def __or__(self, other: Any) -> Mask:
        return self.apply("or", self, other)

    def __xor__(self, other: Any) -> Mask:
        return self.apply("xor", self, other)

    def __invert__(self) -> Mask:
        return self ^ True

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def any(self) -> ir.Value:
        packed = ir.IntType(self.width)
        return self.trace.icmp_unsigned("!=", self.trace.bitcast(self.vector, packed), packed(0))

    def select(self, if_true: Any, if_false: Any) -> Any:
        kind = kind_of(if_true, if_false)
        width = max(value.width for value in (self, if_true, if_false) if isinstance(value, Traced))
        choices = [kind.vector_of(self.trace, value, width) for value in (if_true, if_false)]
        return kind(self.trace, self.trace.choose(self.vector_of(self.trace, self, width), *choices))


class Bits(Traced):
    """One unsigned 64-bit integer for each env; arithmetic wraps."""

    element = I64

    def __add__(self, other: Any) -> Bits:
        return self.apply("add", self, other)

    def __mul__(self, other: Any) -> Bits:
        return self.apply("mul", self, other)

    def __and__(self, other: Any) -> Bits:
        return self.apply("and", self, other)

    def __or__(self, other: Any) -> Bits:
        return self.apply("or", self, other)

    def __xor__(self, other: Any) -> Bits:
        return self.apply("xor", self, other)

    def __lshift__(self, other: int) -> Bits:
        return self.apply("shl", self, other)

    def __rshift__(self, other: int) -> Bits:
        return self.apply("lshr", self, other)

    def top_bit(self) -> Mask:
        return self.compare("icmp slt", 0)

    def as_float(self) -> Lanes:
        return Lanes(self.trace, self.trace.reinterpret(self.vector, F64))


class Lanes(Traced):
    """One float64 for each env.

    Products fuse into the sums that use them here, not in the optimiser, so that every kernel rounds
    alike at every width: a single env, a batch and `Model.step` agree bit for bit.
    """

    element = F64
    factors: tuple[Any, Any] | None = None
    sincos: tuple[Lanes, Lanes] | None = None

    def call(self, intrinsic: str, *values: Any) -> Lanes:
        return Lanes(self.trace, self.trace.intrinsic(intrinsic, *self.operands(*values)))

    def __add__(self, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        if _equals(other, 0):
            return self
        for product, addend in ((other, self), (self, other)):
            if isinstance(product, Lanes) and product.factors:
                return self.call("fmuladd", *product.factors, addend)
        return self.apply("fadd", self, other)

    def __mul__(self, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        if not isinstance(other, Lanes) and other in (0, 1, -1):
            return 0.0 if other == 0 else self if other == 1 else -self
        product = self.apply("fmul", self, other)
        product.factors = (self, other)
        return product

    def __neg__(self) -> Lanes:
        negated = self.apply("fsub", -0.0, self)
        if self.factors:
            negated.factors = (self.apply("fsub", -0.0, self.factors[0]), self.factors[1])
        return negated

    def __sub__(self, other: Any) -> Any:
        if isinstance(other, Lanes) and not other.factors and not self.factors:
            return self.apply("fsub", self, other)
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        return self.apply("fdiv", self, other) if isinstance(other, Lanes) else self * (1 / other)

    def __rtruediv__(self, other: Any) -> Any:
        return 0.0 if _equals(other, 0) else self.apply("fdiv", other, self)

    def __pow__(self, exponent: int) -> Any:
        return whole_power(self, exponent)

    def __abs__(self) -> Lanes:
        return self.call("fabs", self)

    __radd__, __rmul__ = __add__, __mul__

    def _compare(self, relation: str, other: Any) -> Any:
        if not _is_number(other):
            return NotImplemented
        return self.compare(f"fcmp o{relation}", other)

    def __lt__(self, other: Any) -> Mask:
        return self._compare("lt", other)

    def __le__(self, other: Any) -> Mask:
        return self._compare("le", other)

    def __gt__(self, other: Any) -> Mask:
        return self._compare("gt", other)

    def __ge__(self, other: Any) -> Mask:
        return self._compare("ge", other)

    def __eq__(self, other: Any) -> Mask:  # type: ignore[override]
        return self._compare("eq", other)

    def __ne__(self, other: Any) -> Mask:  # type: ignore[override]
        return ~(self == other)

    def as_bits(self) -> Bits:
        return Bits(self.trace, self.trace.reinterpret(self.vector, I64))


def rounded_to_float32(number: Lanes | float) -> Number:
    if not isinstance(number, Lanes):
        return float(np.float32(number))
    single = number.trace.fptrunc(number.vector, ir.VectorType(ir.FloatType(), number.width))
    return Lanes(number.trace, number.trace.fpext(single, number.vector.type))


def whole_power(base: Number, exponent: int) -> Number:
    if exponent != int(exponent):
        raise TypeError(f"compiled code takes whole powers only, not {exponent}: use ops.sqrt or ops.exp")
    if exponent < 0:
        return 1 / whole_power(base, -exponent)
    return 1.0 if exponent == 0 else whole_power(base, exponent - 1) * base


def kind_of(*values: Any) -> type[Traced]:
    """The traced type that can hold all of `values`."""
    for value in values:
        if isinstance(value, Traced):
            return type(value)
    return Mask if all(isinstance(value, bool) for value in values) else Lanes


def _is_number(value: Any) -> bool:
    return isinstance(value, (Lanes, int, float, np.number))


def _equals(value: Any, literal: float) -> bool:
    return not isinstance(value, Lanes) and value == literal
