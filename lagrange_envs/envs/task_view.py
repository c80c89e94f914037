"""A task's cost on NumPy arrays, for users' own planners."""

import pkgutil
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_envs.errors import NoEpisodeYet, as_floats, check_finite
from lagrange_envs.plain import FrozenDict
from lagrange_envs.runtime.model import Floats, Model, stacked
from lagrange_envs.tasks import Task


class TaskView:
    """The cost of a step is Σ cost_weights[name] · |residuals[name]|², at the state that the step ends in."""

    def __init__(self, name: str, definition: Task, model: Model, weights: Floats, drawn: Mapping[str, Any]) -> None:
        self.name, self.definition, self.tolerance = name, definition, definition.tolerance
        self._model, self.drawn = model, drawn
        columns = weights.tolist() if weights.ndim == 1 else weights.T
        self.cost_weights: Mapping[str, Any] = FrozenDict(zip(definition.cost_weights, columns, strict=True))

    def using(self, library: str) -> Any:
        """`residuals` and `cost` on the values of "torch", "jax", "casadi" or "sympy", each with a further `params`."""
        face = pkgutil.resolve_name("lagrange_envs.interop.faces:TaskFace")
        return face(self.definition, self._model, self.cost_weights, self._drawn_values(), library)

    def residuals(
        self, state: ArrayLike, effort: ArrayLike, goal: ArrayLike | None = None, goal_velocity: ArrayLike = (0, 0)
    ) -> dict[str, Floats]:
        """Name → (…, k), from state (…, 2n), effort (…, m) in SI units, and goal (…, 2) or None."""
        model, task = self._model, self.definition
        n, m = model.sizes
        if task.route_size and goal is None:
            raise ValueError(f"The residuals of {self.name!r} need a goal.")
        x, u = _columns("state", state, 2 * n), _columns("effort", effort, m)
        point = _columns("goal", goal, 2) if task.route_size else []
        velocity = _columns("goal_velocity", goal_velocity, 2)[: len(point)]
        drawn = self._drawn_values()
        batch = np.broadcast_shapes(model.values.shape[:-1], *map(np.shape, (*x, *u, *point, *velocity, *drawn)))
        now = task.moment(model.p, x[:n], x[n:], u, point, velocity, drawn)
        return {name: stacked(entries, batch) for name, entries in task.residuals(now).items()}

    def cost(
        self, state: ArrayLike, effort: ArrayLike, goal: ArrayLike | None = None, goal_velocity: ArrayLike = (0, 0)
    ) -> Any:
        """(…,), from the arguments of `residuals`."""
        residuals = self.residuals(state, effort, goal, goal_velocity)
        return sum(weight * (residuals[name] ** 2).sum(axis=-1) for name, weight in self.cost_weights.items())

    def _drawn_values(self) -> list[Any]:
        if self.definition.drawn_names and not self.drawn:
            raise NoEpisodeYet(f"The cost of {self.name!r} needs what it draws for an episode: call reset first.")
        return list(self.drawn.values())


def _columns(what: str, value: Any, size: int) -> list[Floats]:
    array = check_finite(what, as_floats(what, value))
    if array.shape[-1:] != (size,):
        raise ValueError(f"{what} must have shape (…, {size}), not {array.shape}.")
    return list(np.moveaxis(array, -1, 0))
