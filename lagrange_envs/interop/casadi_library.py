"""The smooth methods in CasADi. Each is built once as a `Function` of SX, which takes SX, MX and DM alike."""

import functools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import casadi

from lagrange_envs.interop.methods import Method, model_method
from lagrange_envs.interop.symbols import expressions
from lagrange_envs.runtime.model import Model

OPERATIONS = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv,
    "negative": operator.neg, "absolute": casadi.fabs, "less": operator.lt, "less_equal": operator.le,
    "equal": operator.eq, "xor": operator.ne, "and": casadi.logic_and, "or": casadi.logic_or, "not": casadi.logic_not,
    "where": casadi.if_else, "to_real": operator.pos,
    **{name: getattr(casadi, name) for name in ("sqrt", "exp", "log", "sin", "cos", "atan2", "tanh", "floor", "ceil")},
}  # fmt: skip


class Casadi:
    def evaluate(self, model: Model, method: Method, values: Sequence[Any], params: Mapping[str, Any]) -> list[Any]:
        return _called(_function(model, method, tuple(params)), method, values, params)

    def step(self, model: Model, state: Any, effort: Any, params: Mapping[str, Any]) -> Any:
        return _called(_step(model, tuple(params)), model_method(model.equations, "step"), (state, effort), params)[0]

    def rollout(self, model: Model, state: Any, efforts: Any, params: Mapping[str, Any]) -> Any:
        (n, m), efforts = model.sizes, _matrix("efforts", efforts)
        if efforts.shape[1] != m:
            raise ValueError(f"efforts must have a row for each step, so shape (T, {m}), not {efforts.shape}.")
        states = [_column("state", state, 2 * n)]
        for step in range(efforts.shape[0]):
            states.append(self.step(model, states[-1], efforts[step, :], params))
        return casadi.horzcat(*states).T

    def linearize(self, model: Model, state: Any, effort: Any, continuous: bool, params: Mapping[str, Any]) -> Any:
        function = _jacobians(model, tuple(params), continuous)
        return tuple(_called(function, model_method(model.equations, "step"), (state, effort), params))


def _called(function: Any, method: Method, values: Sequence[Any], params: Mapping[str, Any]) -> list[Any]:
    columns = [_column(name, value, size) for (name, size), value in zip(method.inputs.items(), values, strict=True)]
    return function.call([*columns, *(_column(f"params[{name!r}]", value, 1) for name, value in params.items())])


def _matrix(name: str, value: Any) -> Any:
    if isinstance(value, casadi.SX | casadi.MX | casadi.DM):
        return value
    try:
        if isinstance(value, list | tuple):
            return casadi.vertcat(casadi.DM(0, 0), *(_matrix(name, entry).T for entry in value))
        return casadi.DM(value)
    except (NotImplementedError, RuntimeError):
        raise ValueError(f"{name} must be SX, MX, DM or numbers, not {value!r:.60}.") from None


def _column(name: str, value: Any, size: int) -> Any:
    matrix = _matrix(name, value)
    if matrix.numel() != size or min(matrix.shape) > 1:
        raise ValueError(f"{name} must be a column of {size}, not of shape {matrix.shape}.")
    return casadi.vec(matrix)


@functools.lru_cache(maxsize=256)
def _function(model: Model, method: Method, names: tuple[str, ...]) -> Any:
    columns = [casadi.SX.sym(name, size) for name, size in method.inputs.items()]
    params = {name: casadi.SX.sym(name) for name in names}
    results = expressions(model, method, [each.elements() for each in columns], params, OPERATIONS, casadi.SX)
    shaped = []
    for entries, shape in zip(results, method.shapes, strict=True):
        rows, across = (*shape, 1, 1)[:2]
        shaped.append(casadi.reshape(casadi.vertcat(*entries), across, rows).T)  # CasADi fills columns first
    return casadi.Function(method.name, [*columns, *params.values()], shaped)


@functools.lru_cache(maxsize=256)
def _step(model: Model, names: tuple[str, ...]) -> Any:
    substep = _function(model, model_method(model.equations, "smooth_substep"), names)
    start, *held = substep.sx_in()
    state = start
    for _ in range(model.substeps):
        state = substep(state, *held)
    return casadi.Function("step", [start, *held], [state])


@functools.lru_cache(maxsize=256)
def _jacobians(model: Model, names: tuple[str, ...], continuous: bool) -> Any:
    function = (
        _function(model, model_method(model.equations, "derivative"), names) if continuous else _step(model, names)
    )
    inputs = function.sx_in()
    return casadi.Function("linearize", inputs, [casadi.jacobian(function(*inputs), each) for each in inputs[:2]])


LIBRARY = Casadi()
