"""Operations in JAX, as one primitive: on a CPU it calls a compiled kernel, and elsewhere it is JAX's own operations.

Without `jax_enable_x64` JAX has no 64-bit integers, so each travels as two uint32.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from lagrange_envs.compiler.backends import jax as emitter
from lagrange_envs.compiler.backends.numba import xla
from lagrange_envs.compiler.kernel import Kernel
from lagrange_envs.errors import as_floats
from lagrange_envs.interop.arrays import PRECISIONS, ArrayLibrary
from lagrange_envs.interop.operation import Operation, Port, layout_of
from lagrange_envs.interop.state import State
from lagrange_envs.runtime.requests import first_seeds

primitive = Primitive("lagrange_envs")
primitive.multiple_results = True


def _results(*arrays: Any, operation: Operation, by_kernel: bool) -> list[Any]:
    """Their shapes and types. The inputs' are checked here, as a kernel would read whatever it is given."""
    (leading, shared), precision = layout_of([array.shape for array in arrays]), arrays[0].dtype.name

    def form(port: Port, axes: tuple[int, ...]) -> Any:
        size, dtype = (2 * port.size, "uint32") if port.kind == "int64" else (port.size, port.dtype(precision))
        return jax.core.ShapedArray((*axes, size), np.dtype(dtype))

    for array, port, is_shared in zip(arrays, operation.inputs, shared, strict=True):
        wanted = form(port, () if is_shared else leading)
        if (array.shape, array.dtype) != (wanted.shape, wanted.dtype):
            raise ValueError(f"{operation} needs {wanted} where it got {array}: is the state another env's?")
    return [form(port, leading) for port in operation.outputs]


@functools.partial(jax.jit, static_argnames=("operation", "by_kernel"))
def _jitted(*arrays: Any, operation: Operation, by_kernel: bool) -> Any:
    return primitive.bind(*arrays, operation=operation, by_kernel=by_kernel)


def _at_once(*arrays: Any, **details: Any) -> Any:
    with jax.disable_jit(False):
        return _jitted(*arrays, **details)


@functools.cache
def _target(kernel: Kernel) -> tuple[str, int]:
    """Each kernel has its own name, so a stored program is refused by a process that has not made that kernel."""
    name, key = f"lagrange_envs_{kernel.identity}", xla.enrol(kernel.identity, kernel.addresses())
    jax.ffi.register_ffi_target(name, jax.ffi.pycapsule(xla.handler()), platform="cpu")
    return name, key


def _by_kernel(*arrays: Any, operation: Operation, by_kernel: bool) -> Any:
    leading, shared = layout_of([array.shape for array in arrays])
    name, key = _target(operation.kernel(shared, arrays[0].dtype.name))
    call = jax.ffi.ffi_call(name, _results(*arrays, operation=operation, by_kernel=True))
    return call(*arrays, **xla.attributes(key, math.prod(leading)))


def _by_operations(*arrays: Any, operation: Operation, by_kernel: bool) -> Any:
    leading, precision = layout_of([array.shape for array in arrays])[0], arrays[0].dtype.name
    columns = []
    for array, port in zip(arrays, operation.inputs, strict=True):
        if port.kind == "int64":
            array = jax.lax.bitcast_convert_type(array.reshape(*array.shape[:-1], port.size, 2), jnp.int64)
        columns.append(array if port.kind == "lookup" else list(jnp.unstack(array, axis=-1)))
    results = []
    computed = emitter.run(operation.function, columns, precision, leading)
    for entries, port in zip(computed, operation.outputs, strict=True):
        array = jnp.stack([jnp.full(leading, entry, port.dtype(precision)) for entry in entries], axis=-1)
        if port.kind == "int64":
            array = jax.lax.bitcast_convert_type(array, jnp.uint32).reshape(*leading, 2 * port.size)
        results.append(array)
    return results


def _lower_anywhere(context: Any, *arrays: Any, **details: Any) -> Any:
    with jax.enable_x64(True):
        return mlir.lower_fun(_by_operations)(context, *arrays, **details)


def _lower_on_cpu(context: Any, *arrays: Any, **details: Any) -> Any:
    lower = mlir.lower_fun(_by_kernel) if details["by_kernel"] else _lower_anywhere
    return lower(context, *arrays, **details)


def _jvp(arrays: Sequence[Any], changes: Sequence[Any], operation: Operation, by_kernel: bool) -> Any:
    results = primitive.bind(*arrays, operation=operation, by_kernel=by_kernel)
    ports = enumerate(operation.inputs)
    moving = tuple(index for index, port in ports if port.kind == "real" and type(changes[index]) is not ad.Zero)
    found = {}
    if moving and operation.reals:
        given = (changes[index] for index in moving)
        slopes = primitive.bind(*arrays, *given, operation=operation.tangent(moving), by_kernel=by_kernel)
        found = dict(zip(operation.reals, slopes, strict=True))
    return results, [found.get(i, ad.Zero(jax.typeof(each).to_tangent_aval())) for i, each in enumerate(results)]


def _transpose(weights: Sequence[Any], *arrays: Any, operation: Operation, by_kernel: bool) -> Any:
    """Only a tangent is linear in anything, and its transpose is the gradient."""
    assert operation.tangent_of
    original, moving = operation.tangent_of
    size = len(original.inputs)
    given = {i: weight for i, weight in zip(original.reals, weights, strict=True) if type(weight) is not ad.Zero}
    wanted = {place: index for place, index in enumerate(moving, size) if ad.is_undefined_primal(arrays[place])}
    found = {}
    if given:
        gradient = original.gradient(tuple(wanted.values()), tuple(given))
        rows = primitive.bind(*arrays[:size], *given.values(), operation=gradient, by_kernel=by_kernel)
        for place, each in zip(wanted, rows, strict=True):
            found[place] = each.sum(axis=tuple(range(each.ndim - arrays[place].aval.ndim)))
    return [found.get(place) for place in range(len(arrays))]


def _batch(arrays: Sequence[Any], axes: Sequence[int | None], **details: Any) -> Any:
    size = next(array.shape[axis] for array, axis in zip(arrays, axes, strict=True) if axis is not None)
    results = primitive.bind(*LIBRARY.with_batch_axis(arrays, axes, size), **details)
    return results, [0] * len(results)


primitive.def_impl(_at_once)
primitive.def_abstract_eval(_results)
mlir.register_lowering(primitive, _lower_anywhere)
mlir.register_lowering(primitive, _lower_on_cpu, platform="cpu")
ad.primitive_jvps[primitive] = _jvp
ad.primitive_transposes[primitive] = _transpose
batching.primitive_batchers[primitive] = _batch


@functools.partial(jax.jit, static_argnums=(0, 1))
def _scan(operation: Operation, by_kernel: bool, start: Any, efforts: Any, constants: Sequence[Any]) -> jax.Array:
    """Under `jit`, or each rollout outside one would be compiled anew. `by_kernel` tells the compiled ones apart."""

    def step(state: Any, effort: Any) -> Any:
        return LIBRARY.advance(operation, state, effort, constants), state

    last, earlier = jax.lax.scan(step, start, efforts)
    return jnp.concatenate([earlier, last[None]])


class JaxState(State):
    def detach(self) -> "JaxState":
        """The same state, with no gradient to earlier steps."""
        return jax.lax.stop_gradient(self)


class Jax(ArrayLibrary):
    xp, State = jnp, JaxState
    by_kernel = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
    """Whether a CPU calls the compiled kernels."""

    def precision(self, values: Sequence[Any]) -> str:
        own = [leaf for leaf in jax.tree.leaves(list(values)) if isinstance(leaf, jax.Array)]
        if (name := jnp.result_type(*own, float).name) not in PRECISIONS:
            raise ValueError(f"Arrays must be float32 or float64, not {name}.")
        return name

    def array(self, name: str, value: Any, dtype: str) -> jax.Array:
        if dtype == "int64":
            return jnp.asarray(np.ascontiguousarray(value, np.int64).view(np.uint32))
        if dtype == "float64" and not jax.config.read("jax_enable_x64"):
            raise ValueError("JAX has float64 only after jax.config.update('jax_enable_x64', True).")
        is_own = any(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(value))
        return jnp.asarray(value if is_own else as_floats(name, value), dtype)

    def call(self, operation: Operation, *arrays: Any) -> Sequence[jax.Array]:
        return primitive.bind(*arrays, operation=operation, by_kernel=self.by_kernel)

    def scan(self, operation: Operation, start: Any, efforts: Any, constants: Sequence[Any]) -> jax.Array:
        return _scan(operation, self.by_kernel, start, efforts, constants)

    def seed_words(self, seed: Any, count: int) -> jax.Array:
        if not isinstance(seed, jax.Array):
            return self.array("seed", first_seeds(seed, count), "int64")
        if jnp.issubdtype(seed.dtype, jax.dtypes.prng_key) and not seed.shape:
            return jax.random.bits(seed, (2,), jnp.uint32)
        if not jnp.issubdtype(seed.dtype, jnp.integer) or seed.shape not in ((), (count,)):
            raise ValueError(
                f"seed must be a whole number, {count} of them or a jax.random.key, not {seed.dtype} {seed.shape}."
            )
        high = seed >> 32 if seed.dtype.itemsize == 8 else 0 * seed
        return jnp.stack([seed.astype(jnp.uint32), high.astype(jnp.uint32)], axis=-1)

    def compiled(self, function: Any) -> Any:
        return jax.jit(function)


LIBRARY = Jax()
