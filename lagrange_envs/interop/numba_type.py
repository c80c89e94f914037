"""How a `Model` looks to numba: the address of its numbers, and of its kernels' machine code.

Compiled code holds nothing of a model but its sizes and its parameters' names. So new values compile nothing, and
numba's disk cache cannot go stale when a system is derived again.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_constant
from numba.extending import NativeValue, box, make_attribute_wrapper, models, register_model, unbox

from lagrange_envs.compiler.backends.numba.cache import unique_name
from lagrange_envs.compiler.backends.numba.intrinsics import I64, intrinsic
from lagrange_envs.compiler.table import Table
from lagrange_envs.runtime import model_kernels as kernels
from lagrange_envs.runtime.model import Model

FORMULAS = {
    "mass_matrix": (("q",), ("q", "q")),
    "coriolis_matrix": (("q", "qd"), ("q", "q")),
    "gravity_forces": (("q",), ("q",)),
    "forward_dynamics": (("q", "qd", "tau"), ("q",)),
    "inverse_dynamics": (("q", "qd", "qdd"), ("q",)),
    "contact_forces": (("q", "qd"), ("q",)),
    "energy": (("q", "qd"), ()),
    "tip_position": (("q",), ("point",)),
    "tip_jacobian": (("q",), ("point", "q")),
    "derivative": (("state", "effort"), ("state",)),
    "step": (("state", "effort"), ("state",)),
}
"""Each one's inputs, and the axes of its result, by their names in `ModelType.sizes`."""
JACOBIANS = {"step_jacobian": "step", "derivative_jacobian": "derivative"}
KERNELS = (*FORMULAS, *JACOBIANS)
ATTRIBUTES = ("dt", "substeps", "values", "effort_limits", "friction", "joint_limits", "actuation_matrix")
WORDS = {name: 8 * index for index, name in enumerate(("table", *ATTRIBUTES, *KERNELS))}
"""Where each address lies, in bytes from a handle's own. It is 0 for what is not there."""
_constants: list[Model] = []
"""Those that compiled code refers to as globals. numba never frees that code."""


class ModelType(types.Type):
    def __init__(self, n: int, m: int, names: tuple[str, ...]) -> None:
        self.n, self.m, self.names = n, m, names
        self.sizes = {"q": n, "qd": n, "qdd": n, "tau": n, "state": 2 * n, "effort": m, "point": 2}
        super().__init__(unique_name(f"Model_{n}_{m}", f"{names}{_source()}"))


class ParamsType(types.Type):
    def __init__(self, model: ModelType) -> None:
        self.model = model
        super().__init__(f"params_of_{model.name}")


class Handle:
    """The addresses that compiled code reads, and what they point to."""

    def __init__(self, model: Model) -> None:
        equations = self._equations = model.equations
        self._table = Table(kernels.model_layout(equations, 1), 1, model.table.read_all())
        names = [name for name in ATTRIBUTES if name != "actuation_matrix" or _has_actuation_matrix(model)]
        self._arrays = {name: np.array(getattr(model, name), float, order="C") for name in names}
        addresses = {"table": self._table.address} | {name: array.ctypes.data for name, array in self._arrays.items()}
        self._words = np.array([addresses.get(name, 0) for name in WORDS], np.int64)
        self.address = self._words.ctypes.data

    def link(self, word: int) -> None:
        """Compiles a kernel, or loads it, when compiled code first needs it."""
        name, equations = list(WORDS)[word // 8], self._equations
        if name in JACOBIANS:
            kernel = kernels.jacobian_kernel(equations, JACOBIANS[name], 1)
        else:
            sizes, (inputs, axes) = kernels.input_sizes(equations) | {"point": 2}, FORMULAS[name]
            kernel = kernels.formula_kernel(equations, name, inputs, int(np.prod([sizes[axis] for axis in axes])), 1)
        self._words[word // 8] = kernel.addresses()[0]


def _has_actuation_matrix(model: Model) -> bool:
    return not model.equations.INPUTS or model.equations.input_matrix is not None


@functools.cache
def _source() -> str:
    """Part of the type's name, so that users' cached functions are compiled again after an upgrade."""
    files = [*sorted(Path(__file__).parent.glob("numba_*.py")), Path(kernels.__file__)]
    return "".join(path.read_text("utf-8") for path in files)


@register_model(ModelType)
@register_model(ParamsType)
class _Members(models.StructModel):
    """`meminfo` keeps the Model alive while a generator, a typed list or a jitclass holds it."""

    def __init__(self, manager: Any, kind: Any) -> None:
        owned = types.MemInfoPointer(types.voidptr)
        super().__init__(manager, kind, [("meminfo", owned), ("owner", types.int64), ("handle", types.int64)])


make_attribute_wrapper(ModelType, "handle", "_handle")
make_attribute_wrapper(ParamsType, "handle", "_handle")


def address_of_handle(model: Model) -> int:
    model.equations  # noqa: B018 (raises if the system has been derived again)
    return _handle_of(model).address


def _handle_of(model: Model) -> Handle:
    return vars(model).get("_numba_handle") or vars(model).setdefault("_numba_handle", Handle(model))


def _link(model: Model, word: int) -> None:
    _handle_of(model).link(word)


def _call(python: Any, function: Callable[..., Any], *arguments: ir.Value) -> ir.Value:
    """By name, which stays valid in a cached function."""
    callee = python.unserialize(python.serialize_object(function))
    result = python.call_function_objargs(callee, arguments)
    python.decref(callee)
    return result


@unbox(ModelType)
def _unbox(kind: ModelType, model: ir.Value, c: Any) -> NativeValue:
    members = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    address = _call(c.pyapi, address_of_handle, model)
    with c.builder.if_then(cgutils.is_not_null(c.builder, address)):
        members.handle, members.owner = c.pyapi.long_as_longlong(address), c.builder.ptrtoint(model, I64)
        members.meminfo = c.pyapi.nrt_meminfo_new_from_pyobject(cgutils.get_null_value(cgutils.voidptr_t), model)
        c.pyapi.decref(address)
    return NativeValue(members._getvalue(), is_error=cgutils.is_null(c.builder, address))


@box(ModelType)
def _box(kind: ModelType, value: ir.Value, c: Any) -> ir.Value:
    model = c.builder.inttoptr(cgutils.create_struct_proxy(kind)(c.context, c.builder, value).owner, c.pyapi.pyobj)
    c.pyapi.incref(model)
    c.context.nrt.decref(c.builder, kind, value)
    return model


@lower_constant(ModelType)
def _constant(context: Any, builder: ir.IRBuilder, kind: ModelType, model: Model) -> ir.Value:
    """numba refuses to cache a function that has these addresses in it."""
    _constants.append(model)
    members = cgutils.create_struct_proxy(kind)(context, builder)
    for name, address in {"owner": id(model), "handle": address_of_handle(model)}.items():
        setattr(members, name, builder.ptrtoint(context.add_dynamic_addr(builder, address, info=name), I64))
    return members._getvalue()


@intrinsic
def link(typing_context: Any, model: Any, word: Any) -> Any:
    """`Handle.link`, from any thread. If that fails, Python prints why, and the word stays 0."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        python, members = context.get_python_api(builder), cgutils.create_struct_proxy(model)
        lock = python.gil_ensure()
        owner = builder.inttoptr(members(context, builder, arguments[0]).owner, python.pyobj)
        number = python.long_from_longlong(arguments[1])
        result = _call(python, _link, owner, number)
        with builder.if_then(cgutils.is_null(builder, result)):
            python.err_write_unraisable(owner)
        python.decref(result)
        python.decref(number)
        python.gil_release(lock)
        return context.get_dummy_value()

    return types.void(model, types.int64), generate


@intrinsic
def as_params(typing_context: Any, model: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        context.nrt.incref(builder, model, arguments[0])
        return arguments[0]

    return ParamsType(model)(model), generate


@intrinsic
def floats_at(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(types.int64), generate
