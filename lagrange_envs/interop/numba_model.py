"""`Model`'s methods and attributes inside users' `@numba.njit` functions, on one state.

They call the kernels that Python calls, compiled for one env. numba reads the functions here that have no annotations.
"""

# mypy: allow-untyped-defs

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import literal_unroll, types
from numba.core.errors import TypingError
from numba.extending import overload, overload_attribute, overload_method, register_jitable

from lagrange_envs.compiler.backends.numba.driver import COUNT, FRAME_HEADER, LENGTH
from lagrange_envs.compiler.backends.numba.intrinsics import invoke, load, stack, store
from lagrange_envs.errors import LARGEST, SimulationError, suggestion
from lagrange_envs.interop.numba_type import FORMULAS, WORDS, ModelType, ParamsType, as_params, floats_at, link
from lagrange_envs.runtime.model import Model

TABLE, VALUES, DT, SUBSTEPS = (WORDS[name] for name in ("table", "values", "dt", "substeps"))
STEP_JACOBIAN, DERIVATIVE_JACOBIAN = WORDS["step_jacobian"], WORDS["derivative_jacobian"]
FRAME_WORDS = FRAME_HEADER + 2 * 5
"""For a table and four more arguments."""
DIVERGED = f"The model diverged: its state grew past {LARGEST:g}. Shorten dt, raise substeps or start slower."
_uncounted = register_jitable(_nrt=False, forceinline=True)
"""For what allocates nothing. Counting references would take as long as a small system's step."""


def type_of(model: Model) -> ModelType:
    if model.values.ndim > 1:
        raise TypeError("In numba a Model has one set of parameters. For several, pass a typed list of models.")
    return _type(*model.sizes, tuple(model.params))


_type = functools.cache(ModelType)


def _named(suffix: str) -> Callable[[Any], Any]:
    """Closures need names of their own, or numba may confuse those that different processes have cached."""

    def rename(function):
        function.__qualname__ += f"_{suffix}"
        return function

    return rename


def _method(function: Callable[..., Any]) -> None:
    choose = functools.wraps(function)(lambda *arguments, **keywords: function)
    overload_method(ModelType, function.__name__)(choose)


@_method
def mass_matrix(model, q):
    return _evaluate(model, "mass_matrix", q, None, None)


@_method
def coriolis_matrix(model, q, qd):
    return _evaluate(model, "coriolis_matrix", q, qd, None)


@_method
def gravity_forces(model, q):
    return _evaluate(model, "gravity_forces", q, None, None)


@_method
def forward_dynamics(model, q, qd, tau):
    return _evaluate(model, "forward_dynamics", q, qd, tau)


@_method
def inverse_dynamics(model, q, qd, qdd):
    return _evaluate(model, "inverse_dynamics", q, qd, qdd)


@_method
def contact_forces(model, q, qd):
    return _evaluate(model, "contact_forces", q, qd, None)


@_method
def energy(model, q, qd):
    return _evaluate(model, "energy", q, qd, None)[0]


@_method
def tip_position(model, q):
    return _evaluate(model, "tip_position", q, None, None)


@_method
def tip_jacobian(model, q):
    return _evaluate(model, "tip_jacobian", q, None, None)


@_method
def derivative(model, state, effort):
    return _evaluate(model, "derivative", state, effort, None)


@_method
def step(model, state, effort):
    return _evaluate(model, "step", state, effort, None)


@overload_method(ModelType, "rollout")
def _rollout(model, state, efforts):
    size, m, put_state = 2 * model.n, model.m, _putter(model, "state", state)
    wrong_shape = f"efforts must be an array of shape (T, {m})."
    if not isinstance(efforts, types.Array) or efforts.ndim != 2:
        raise TypingError(wrong_shape)
    word, put_effort = WORDS["step"], _putter(model, "effort", efforts.copy(ndim=1))

    def rollout(model, state, efforts):
        if efforts.shape[1] != m:
            raise ValueError(wrong_shape)
        states, effort = np.empty((len(efforts) + 1, size)), stack(m)
        row = np.int64(states.ctypes.data)
        put_state(row, state)
        for index in range(len(efforts)):
            put_effort(effort, efforts[index])
            _run(model, word, 0, row + 8 * size, row, effort, 0)
            row += 8 * size
        return states

    return rollout


@overload_method(ModelType, "linearize")
def _linearize(model, state, effort, continuous=False):
    size, m = 2 * model.n, model.m
    put_state, put_effort = _putter(model, "state", state), _putter(model, "effort", effort)

    def linearize(model, state, effort, continuous=False):
        first, second, slopes = stack(size), stack(m), np.empty((size + m, size))
        put_state(first, state)
        put_effort(second, effort)
        word = DERIVATIVE_JACOBIAN if continuous else STEP_JACOBIAN
        _run(model, word, size + m, first, second, np.int64(slopes.ctypes.data), 0)
        return slopes[:size].T.copy(), slopes[size:].T.copy()

    return linearize


def _evaluate(model, name, first, second, third):
    """One of `FORMULAS`, with None for the inputs that it lacks."""


@overload(_evaluate, prefer_literal=True, inline="always")
def _typed_evaluate(model, name, first, second, third):
    if not isinstance(name, types.StringLiteral):
        return None
    word, (inputs, axes) = WORDS[name.literal_value], FORMULAS[name.literal_value]
    putters = [_putter(model, *pair) for pair in zip(inputs, (first, second, third), strict=False)]
    put_first, put_second, put_third = [*putters, _put_nothing, _put_nothing][:3]
    shape, room = tuple(model.sizes[axis] for axis in axes) or (1,), max(model.sizes.values())

    def evaluate(model, name, first, second, third):
        places = stack(room), stack(room), stack(room)
        put_first(places[0], first)
        put_second(places[1], second)
        put_third(places[2], third)
        result = np.empty(shape)
        _run(model, word, 0, np.int64(result.ctypes.data), places[0], places[1], places[2])
        return result

    return evaluate


@_uncounted
def _run(model, word, length, first, second, third, fourth):
    """Calls a kernel on the model's table and on these addresses, which are in the order of its arguments."""
    if not load(model._handle + word):
        link(model, word)
        if not load(model._handle + word):
            raise RuntimeError("Compiling a method of the Model failed or was interrupted.")
    frame = stack(FRAME_WORDS)
    store(frame + 8 * COUNT, 1)
    store(frame + 8 * LENGTH, length)
    for index, address in enumerate((load(model._handle + TABLE), first, second, third, fourth)):
        store(frame + 8 * (FRAME_HEADER + 2 * index), address)
        store(frame + 8 * (FRAME_HEADER + 2 * index + 1), 0)
    if invoke(load(model._handle + word), frame, 0, 1):
        raise SimulationError(DIVERGED)


def _putter(model: ModelType, name: str, given: Any) -> Callable[..., None]:
    """The function that checks an input of the type `given`, and copies it to an address."""
    is_tuple, is_list = isinstance(given, types.BaseTuple), isinstance(given, types.List | types.ListType)
    is_vector = is_list or (isinstance(given, types.Array) and given.ndim == 1)
    entries = list(given) if is_tuple else [given.dtype] if is_vector else [given]
    if not (is_tuple or is_vector) or not all(isinstance(entry, types.Integer | types.Float) for entry in entries):
        size = model.sizes[name]
        raise TypingError(f"{name} must be an array of shape ({size},), or a tuple or list of numbers; not {given}.")
    is_mixed = isinstance(given, types.BaseTuple) and not isinstance(given, types.UniTuple | types.NamedUniTuple)
    return _compiled_putter(name, model.sizes[name], len(entries) > 0, is_mixed, is_list)


@functools.cache
def _compiled_putter(name: str, size: int, has_entries: bool, is_mixed: bool, is_list: bool) -> Callable[..., None]:
    wrong_shape, not_finite = f"{name} must have shape ({size},).", f"{name} must be finite and below {LARGEST:g}."

    @_uncounted
    @_named(name)
    def put_one(address, index, value):
        if not math.fabs(value) < LARGEST:
            raise ValueError(not_finite)
        floats_at(address)[index] = value

    def put_alike(address, values):
        if len(values) != size:
            raise ValueError(wrong_shape)
        for index in range(size):
            put_one(address, index, values[index])

    def put_mixed(address, values):
        if len(values) != size:
            raise ValueError(wrong_shape)
        index = 0
        for value in literal_unroll(values):
            put_one(address, index, value)
            index += 1  # noqa: SIM113 (numba cannot enumerate these)

    def put_empty(address, values):
        if size:
            raise ValueError(wrong_shape)

    put = _named(f"{name}_{size}")(put_empty if not has_entries else put_mixed if is_mixed else put_alike)
    return register_jitable(put) if is_list else _uncounted(put)


@_uncounted
def _put_nothing(address, values):
    pass


@overload_attribute(ModelType, "sizes")
def _sizes(model):
    sizes = model.n, model.m
    return lambda model: sizes


@overload_attribute(ModelType, "dt")
def _dt(model):
    return lambda model: floats_at(load(model._handle + DT))[0]


@overload_attribute(ModelType, "substeps")
def _substeps(model):
    return lambda model: int(floats_at(load(model._handle + SUBSTEPS))[0])


@overload_attribute(ModelType, "params")
def _params(model):
    return lambda model: as_params(model)


@overload(operator.getitem, prefer_literal=True)
def _parameter(params, name):
    if not isinstance(params, ParamsType) or not isinstance(name, types.StringLiteral):
        return None
    names = params.model.names
    if name.literal_value not in names:
        raise TypingError(f"Unknown parameter {name.literal_value!r}. {suggestion(name.literal_value, names)}")
    place = names.index(name.literal_value)
    return lambda params, name: floats_at(load(params._handle + VALUES))[place]


def _array_attribute(name: str, shape_of: Callable[[ModelType], tuple[int, ...]]) -> None:
    """It gives a copy, which may outlive the model."""
    word, missing = WORDS[name], f"This system has no {name}."

    @overload_attribute(ModelType, name)
    def attribute(model):
        shape = shape_of(model)

        @_named(name)
        def get(model):
            if not load(model._handle + word):
                raise ValueError(missing)
            return numba.carray(floats_at(load(model._handle + word)), shape).copy()

        return get


_array_attribute("values", lambda model: (len(model.names),))
_array_attribute("effort_limits", lambda model: (model.m,))
_array_attribute("friction", lambda model: (model.n,))
_array_attribute("joint_limits", lambda model: (model.n, 2))
_array_attribute("actuation_matrix", lambda model: (model.n, model.m))
