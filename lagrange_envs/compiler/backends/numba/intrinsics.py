"""What the driver needs and numba's language lacks. Addresses are integers."""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

I64 = ir.IntType(64)
intrinsic: Any = extending.intrinsic  # its stubs count the typing context among the caller's arguments


@intrinsic
def load(typing_context: Any, address: Any) -> Any:
    """An int64 that other threads may be changing."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.load_atomic(builder.inttoptr(arguments[0], I64.as_pointer()), "acquire", 8)

    return types.int64(types.int64), generate


@intrinsic
def store(typing_context: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        builder.store_atomic(arguments[1], builder.inttoptr(arguments[0], I64.as_pointer()), "release", 8)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64), generate


def _atomic(operation: str) -> Any:
    def update(typing_context: Any, address: Any, value: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
            pointer = builder.inttoptr(arguments[0], I64.as_pointer())
            return builder.atomic_rmw(operation, pointer, arguments[1], "acq_rel")

        return types.int64(types.int64, types.int64), generate

    return intrinsic(update)


fetch_add, fetch_or = _atomic("add"), _atomic("or")
"""Each changes an int64 in one step, and gives what it was."""


@intrinsic(prefer_literal=True)
def stack(typing_context: Any, words: Any) -> Any:
    """Room for a constant number of int64s, until the function returns."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.ptrtoint(cgutils.alloca_once(builder, I64, words.literal_value), I64)

    return types.int64(words), generate


@intrinsic
def invoke(typing_context: Any, function: Any, frame: Any, start: Any, stop: Any) -> Any:
    """Calls what `function_text` wrote."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.call(builder.inttoptr(arguments[0], ir.FunctionType(I64, [I64] * 3).as_pointer()), arguments[1:])

    return types.int64(*[types.int64] * 4), generate


@intrinsic(prefer_literal=True)
def symbol(typing_context: Any, name: Any) -> Any:
    """The address that llvmlite's `add_symbol` gave a constant name in this process. Its users can be cached."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.ptrtoint(ir.GlobalVariable(builder.module, I64, name.literal_value), I64)

    return types.int64(name), generate
