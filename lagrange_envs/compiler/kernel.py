"""Records a kernel's body and wraps it as a numba function."""

import hashlib
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

from lagrange_envs.compiler.cache import compile_cached
from lagrange_envs.compiler.control import as_lanes, integers
from lagrange_envs.compiler.memory import Array, Block
from lagrange_envs.compiler.trace import I64, Trace

Kernel = Callable[[tuple[Any, ...], int, int, int], int]
"""`kernel(arrays, start, stop, argument) -> status` serves envs `start` to `stop`, without the GIL.

It checks nothing. `arrays` must be C-contiguous ndarrays of the types and sizes that the body assumes,
and `start` a multiple of the width.
"""

BYTES = ir.IntType(8).as_pointer()


def build_kernel(name: str, width: int, arity: int, *passes: Callable[..., None]) -> Kernel:
    """A kernel on `arity` arrays that runs each `body(block, *arrays)` in turn, until one pass reports."""
    try:
        module = _record(width, arity, passes)
    except TypeError as error:
        raise TypeError(
            f"{error}. In compiled code, use lagrange_envs.ops (where, minimum, sqrt, sin…) and &, |, ~ "
            "in place of if, min, max, and, or, math and NumPy."
        ) from error
    content = str(module)
    symbol = f"{name}_{hashlib.sha256(content.encode()).hexdigest()[:20]}"
    signature = types.int64(types.UniTuple(ArrayData(), arity), types.int64, types.int64, types.int64)

    @intrinsic
    def recorded(typing_context: Any, arrays: Any, start: Any, stop: Any, argument: Any) -> Any:
        def generate(context: Any, builder: ir.IRBuilder, _: Any, arguments: Any) -> ir.Value:
            compiled = binding.parse_assembly(content)
            compiled.triple, compiled.data_layout = builder.module.triple, builder.module.data_layout
            compiled.get_function("body").name = symbol
            context.active_code_library.add_llvm_module(compiled)
            body = ir.Function(builder.module, module.get_global("body").ftype, symbol)
            return builder.call(body, [*cgutils.unpack_tuple(builder, arguments[0]), *arguments[1:]])

        return signature, generate

    # The entry point skips the dispatcher's type matching, which costs more than a small batch's physics.
    return compile_cached(_shell, signature, name, content, recorded=recorded).get_overload(signature)


def _shell(arrays: Any, start: int, stop: int, argument: int) -> int:
    return recorded(arrays, start, stop, argument)  # type: ignore[name-defined]  # noqa: F821


def _record(width: int, arity: int, passes: tuple[Callable[..., None], ...]) -> ir.Module:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(I64, [BYTES] * arity + [I64] * 3), "body")
    function.attributes.add("noinline")
    *arrays, start, stop, argument = function.args
    trace = Trace(function, width)
    status = trace.alloca(I64)
    trace.store(I64(0), status)
    for body in passes:
        with (
            trace.if_then(trace.icmp_signed("==", trace.load(status), I64(0))),
            integers(trace, start, stop, width) as first,
        ):
            left = trace.sub(stop, first)
            count = trace.select(trace.icmp_signed("<", left, I64(width)), left, I64(width))
            block = Block(trace, first, count, as_lanes(trace, argument), status)
            body(block, *(Array(block, array) for array in arrays))
    trace.ret(trace.load(status))
    return module


class ArrayData(types.Type):
    """numba's type for an ndarray of any shape and dtype, of which only the address is taken."""

    def __init__(self) -> None:
        super().__init__("ArrayData")


register_model(ArrayData)(models.OpaqueModel)


@unbox(ArrayData)
def _unbox_array_data(kind: ArrayData, array: ir.Value, context: Any) -> NativeValue:
    # What NumPy's PyArray_DATA macro does: the address is the first field after the object's header.
    builder = context.builder
    field = builder.gep(builder.bitcast(array, BYTES), [I64(object.__basicsize__)])
    return NativeValue(builder.load(builder.bitcast(field, BYTES.as_pointer())))
