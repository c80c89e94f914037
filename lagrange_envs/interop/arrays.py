"""What torch and JAX share: a method as an `Operation`, and broadcasting."""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lagrange_envs.compiler.trees import leaves
from lagrange_envs.interop.methods import Method, model_method, slope_method
from lagrange_envs.interop.operation import Operation, Port, layout_of
from lagrange_envs.physics.equations import Equations, cached_by_equations
from lagrange_envs.physics.formulas import Formulas
from lagrange_envs.physics.integrator import Timing
from lagrange_envs.physics.parameters import unused_parameters
from lagrange_envs.runtime.model import Model
from lagrange_envs.runtime.store import lane_width

PRECISIONS = ("float32", "float64")


class ArrayLibrary:
    """A subclass gives `xp`, the library's namespace of NumPy-like functions, and the methods that raise here."""

    xp: Any
    State: Any
    """The class of a functional env's state."""

    def precision(self, values: Sequence[Any]) -> str:
        """That of the library's own arrays among the values, or else its default."""
        raise NotImplementedError

    def array(self, name: str, value: Any, dtype: str) -> Any:
        raise NotImplementedError

    def call(self, operation: Operation, *arrays: Any) -> Sequence[Any]:
        raise NotImplementedError

    def scan(self, operation: Operation, start: Any, efforts: Any, constants: Sequence[Any]) -> Any:
        """`advance` along the first axis of `efforts`. Gives every state, the start first."""
        raise NotImplementedError

    def seed_words(self, seed: Any, count: int) -> Any:
        """An operation's int64 input, (1,) or (count, 1): the first env's seed, or each one's."""
        raise NotImplementedError

    def moved(self, array: Any, source: int, destination: int) -> Any:
        """As NumPy's `moveaxis`."""
        return self.xp.moveaxis(array, source, destination)

    def compiled(self, function: Any) -> Any:
        return function

    def any(self, flags: Any) -> bool:
        """False if it cannot be known yet."""
        return False

    def with_batch_axis(self, arrays: Sequence[Any], axes: Sequence[int | None], size: int) -> list[Any]:
        """An operation's inputs under `vmap`, with the mapped axis as a further, first leading axis."""
        pairs = list(zip(arrays, axes, strict=True))
        moved = [array if axis is None else self.moved(array, axis, 0) for array, axis in pairs]
        leading, _ = layout_of(
            [each.shape if axis is None else each.shape[1:] for each, (_, axis) in zip(moved, pairs, strict=True)]
        )
        for index, (array, axis) in enumerate(zip(moved, axes, strict=True)):
            if axis is not None and array.ndim == 2:
                moved[index] = array.reshape(size, *[1] * len(leading), array.shape[-1])
        return [self._spread(array, (size, *leading)) for array in moved]

    def evaluate(self, model: Model, method: Method, values: Sequence[Any], params: Mapping[str, Any]) -> list[Any]:
        precision = self.precision([*values, *params.values()])
        arrays = self._inputs(method, values, precision)
        operation, constants = self._prepared(model, method, params, precision)
        return self._run(method, operation, arrays, constants)

    def step(self, model: Model, state: Any, effort: Any, params: Mapping[str, Any]) -> Any:
        return self.evaluate(model, model_method(model.equations, "step"), (state, effort), params)[0]

    def rollout(self, model: Model, state: Any, efforts: Any, params: Mapping[str, Any]) -> Any:
        xp, method = self.xp, model_method(model.equations, "step")
        precision = self.precision([state, efforts, *params.values()])
        efforts, m = self.array("efforts", efforts, precision), model.sizes[1]
        if efforts.ndim < 2 or efforts.shape[-1] != m:
            raise ValueError(f"efforts must have shape (…, T, {m}), not {tuple(efforts.shape)}.")
        state = self._inputs(method, (state, efforts), precision)["state"]
        operation, constants = self._prepared(model, method, params, precision)
        leading = _leading({"state": state.shape[:-1], "efforts": efforts.shape[:-2]}, constants)
        constants = [self._spread(array, leading) for array in constants]

        by_step = self.moved(xp.broadcast_to(efforts, (*leading, *efforts.shape[-2:])), -2, 0)
        start = xp.broadcast_to(state, (*leading, state.shape[-1]))
        return self.moved(self.scan(operation, start, by_step, constants), 0, -2)

    def advance(self, operation: Operation, state: Any, effort: Any, constants: Sequence[Any]) -> Any:
        return self.call(operation, *(array for array in (state, effort, *constants) if array.shape[-1]))[0]

    def linearize(self, model: Model, state: Any, effort: Any, continuous: bool, params: Mapping[str, Any]) -> Any:
        method = slope_method(model.equations, "derivative" if continuous else "step")
        precision, (n, m) = self.precision([state, effort, *params.values()]), model.sizes
        arrays = self._inputs(method, (state, effort, np.eye(2 * n + m)), precision)
        operation, constants = self._prepared(model, method, params, precision)
        leading = _leading({name: arrays[name].shape[:-1] for name in ("state", "effort")}, constants)
        arrays["direction"] = arrays["direction"].reshape(2 * n + m, *[1] * len(leading), 2 * n + m)
        jacobian = self.moved(self._run(method, operation, arrays, constants)[0], 0, -1)
        return jacobian[..., : 2 * n], jacobian[..., 2 * n :]

    def _inputs(self, method: Method, values: Sequence[Any], precision: str) -> dict[str, Any]:
        arrays = {name: self.array(name, value, precision) for name, value in zip(method.inputs, values, strict=True)}
        for name, array in arrays.items():
            if tuple(array.shape[-1:]) != (method.inputs[name],):
                raise ValueError(f"{name} must have shape (…, {method.inputs[name]}), not {tuple(array.shape)}.")
        return arrays

    def _prepared(
        self, model: Model, method: Method, params: Mapping[str, Any], precision: str
    ) -> tuple[Operation, list[Any]]:
        """The operation, and its inputs beyond the method's own."""
        equations, names = model.equations, tuple(params)
        unused = unused_parameters(equations, model.values, names)
        timing = np.broadcast_to([model.dt, not model.fixed_substeps], (*model.values.shape[:-1], 2))
        constants = [self.array("params", np.concatenate([model.values, timing], axis=-1), precision)]
        if params:
            given = {f"params[{name!r}]": self.array(name, value, precision) for name, value in params.items()}
            shape = _leading({name: array.shape for name, array in given.items()}, constants)
            constants.append(self.xp.stack([self.xp.broadcast_to(array, shape) for array in given.values()], -1))
        if method.integrates:
            if params and not model.fixed_substeps:  # as a model made with those parameters would take
                counting = model_method(equations, "substeps")
                counts = self._run(counting, _operation(equations, counting, names, unused), {}, constants)[0]
            else:
                counts = self.array("substeps", model.substeps, precision)
            constants.append(counts[..., None])
        return _operation(equations, method, names, unused), constants

    def _run(self, method: Method, operation: Operation, arrays: Mapping[str, Any], constants: list[Any]) -> list[Any]:
        leading = _leading({name: array.shape[:-1] for name, array in arrays.items()}, constants)
        inputs = [array for array in (*arrays.values(), *constants) if array.shape[-1]]
        results = self.call(operation, *(self._spread(array, leading) for array in inputs))
        return [result.reshape((*leading, *shape)) for result, shape in zip(results, method.shapes, strict=True)]

    def _spread(self, array: Any, leading: tuple[int, ...]) -> Any:
        """To the leading shape, unless all envs share it."""
        if array.ndim == 1 or tuple(array.shape[:-1]) == leading:
            return array
        return self.xp.broadcast_to(array, (*leading, array.shape[-1]))


def _leading(shapes: Mapping[str, Any], constants: Sequence[Any]) -> tuple[int, ...]:
    of_params = [tuple(array.shape[:-1]) for array in constants]
    try:
        leading = np.broadcast_shapes(*map(tuple, shapes.values()), *of_params)
    except ValueError:
        found = [f"{name} {tuple(shape)}" for name, shape in shapes.items()]
        found += [f"parameters {shape}" for shape in dict.fromkeys(of_params) if shape]
        raise ValueError(f"Leading axes do not broadcast: {', '.join(found)}.") from None
    return leading


@cached_by_equations
def _operation(equations: Equations, method: Method, names: tuple[str, ...], unused: tuple[str, ...]) -> Operation:
    """Its inputs are the method's that are not empty, the model's numbers, any `names`d, and any count of substeps."""

    def function(*arrays: Any) -> list[Any]:
        remaining = iter(arrays)
        values: list[Any] = [next(remaining) if size else [] for size in method.inputs.values()]
        *own, dt, adapts = next(remaining)
        given = dict(zip(names, next(remaining) if names else (), strict=True))
        p = equations.Params(*own)._replace(**dict.fromkeys(unused, 0.0), **given)
        timing = Timing(dt, next(remaining)[0] if method.integrates else 1.0, adapts > 0)
        return [leaves(result) for result in method.function(Formulas(equations, p, timing), *values)]

    inputs = [*map(Port, method.inputs.values()), Port(len(equations.PARAMETERS) + 2, "fixed"), Port(len(names))]
    inputs += [Port(1, "fixed")] if method.integrates else []
    outputs = [Port(math.prod(shape), "fixed" if method.name == "substeps" else "real") for shape in method.shapes]
    width = functools.partial(lane_width, equations, 2)
    return Operation(method.name, function, [port for port in inputs if port.size], outputs, width)
