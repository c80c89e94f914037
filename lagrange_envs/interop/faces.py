"""What `model.using` and `task.using` return."""

import pkgutil
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Protocol

import numpy as np

from lagrange_envs.errors import check_choice, check_mapping
from lagrange_envs.extras import require
from lagrange_envs.interop.methods import Method, model_method, task_methods
from lagrange_envs.physics.parameters import check_value
from lagrange_envs.runtime.model import Model
from lagrange_envs.tasks import Task

LIBRARIES = {"torch": "torch", "jax": "jax", "casadi": "casadi", "sympy": "derive"}
"""Each with the extra that installs it."""
ATTRIBUTES = (
    "params", "dt", "substeps", "sizes", "state_names", "effort_limits", "friction", "joint_limits", "actuation_matrix",
)  # fmt: skip
Params = Mapping[str, Any] | None


class Library(Protocol):
    """`params` have been checked to name parameters."""

    def evaluate(self, model: Model, method: Method, values: Sequence[Any], params: Mapping[str, Any]) -> list[Any]: ...
    def step(self, model: Model, state: Any, effort: Any, params: Mapping[str, Any]) -> Any: ...
    def rollout(self, model: Model, state: Any, efforts: Any, params: Mapping[str, Any]) -> Any: ...
    def linearize(self, model: Model, state: Any, effort: Any, continuous: bool, params: Mapping[str, Any]) -> Any: ...


def load_library(name: str, choices: Sequence[str] = tuple(LIBRARIES)) -> Any:
    require(check_choice("library", name, choices), LIBRARIES[name])
    return pkgutil.resolve_name(f"{__package__}.{name}_library:LIBRARY")


class Face:
    def __init__(self, model: Model, library: str) -> None:
        self._model, self._name = model, library
        self._library: Library = load_library(library)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_library"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _library=load_library(state["_name"]))

    def _checked(self, params: Params) -> dict[str, Any]:
        """In the system's order. A library's own values are not looked into, as they may be symbols."""
        if params is None:
            return {}
        given = check_mapping("params", params, self._model.params)
        declared = [each for each in self._model.equations.PARAMETERS if each.name in given]
        for parameter in declared:
            if isinstance(given[parameter.name], Real | np.ndarray) and not hasattr(given[parameter.name], "is_number"):
                check_value(parameter, given[parameter.name])
        return {parameter.name: given[parameter.name] for parameter in declared}


class ModelFace(Face):
    """The methods of `Model` on a library's values. In each, `params` replaces some parameters by such values.

    Attributes are the model's own, on NumPy.
    """

    def __repr__(self) -> str:
        return f"{self._model!r}.using({self._name!r})"

    def __getattr__(self, name: str) -> Any:
        if name in ATTRIBUTES:
            return getattr(self._model, name)
        raise AttributeError(f"A model in another library has no attribute {name!r}")

    def mass_matrix(self, q: Any, params: Params = None) -> Any:
        return self._evaluate("mass_matrix", params, q)

    def coriolis_matrix(self, q: Any, qd: Any, params: Params = None) -> Any:
        return self._evaluate("coriolis_matrix", params, q, qd)

    def gravity_forces(self, q: Any, params: Params = None) -> Any:
        return self._evaluate("gravity_forces", params, q)

    def forward_dynamics(self, q: Any, qd: Any, tau: Any, params: Params = None) -> Any:
        return self._evaluate("forward_dynamics", params, q, qd, tau)

    def inverse_dynamics(self, q: Any, qd: Any, qdd: Any, params: Params = None) -> Any:
        return self._evaluate("inverse_dynamics", params, q, qd, qdd)

    def contact_forces(self, q: Any, qd: Any, params: Params = None) -> Any:
        return self._evaluate("contact_forces", params, q, qd)

    def energy(self, q: Any, qd: Any, params: Params = None) -> Any:
        return self._evaluate("energy", params, q, qd)

    def tip_position(self, q: Any, params: Params = None) -> Any:
        return self._evaluate("tip_position", params, q)

    def tip_jacobian(self, q: Any, params: Params = None) -> Any:
        return self._evaluate("tip_jacobian", params, q)

    def derivative(self, state: Any, effort: Any, params: Params = None) -> Any:
        return self._evaluate("derivative", params, state, effort)

    def step(self, state: Any, effort: Any, params: Params = None) -> Any:
        return self._library.step(self._model, state, effort, self._checked(params))

    def rollout(self, state: Any, efforts: Any, params: Params = None) -> Any:
        return self._library.rollout(self._model, state, efforts, self._checked(params))

    def linearize(self, state: Any, effort: Any, continuous: bool = False, params: Params = None) -> tuple[Any, Any]:
        return self._library.linearize(self._model, state, effort, continuous, self._checked(params))

    def _evaluate(self, name: str, params: Params, *values: Any) -> Any:
        method = model_method(self._model.equations, name)
        return self._library.evaluate(self._model, method, values, self._checked(params))[0]


class TaskFace(Face):
    """A task's `residuals` and `cost` on a library's values. `params` is as for a model."""

    def __init__(
        self, task: Task, model: Model, weights: Mapping[str, Any], drawn: Sequence[Any], library: str
    ) -> None:
        super().__init__(model, library)
        self._task, self.cost_weights, self.tolerance = task, weights, task.tolerance
        self._drawn = np.stack(drawn, axis=-1) if drawn else ()

    def residuals(
        self, state: Any, effort: Any, goal: Any = None, goal_velocity: Any = (0, 0), params: Params = None
    ) -> dict[str, Any]:
        values = [state, effort, *self._aim(goal, goal_velocity), self._drawn]
        results = self._library.evaluate(self._model, task_methods(self._task)[0], values, self._checked(params))
        return dict(zip(self._task.cost_weights, results, strict=True))

    def cost(
        self, state: Any, effort: Any, goal: Any = None, goal_velocity: Any = (0, 0), params: Params = None
    ) -> Any:
        weights = np.stack(list(self.cost_weights.values()), axis=-1)
        values = [state, effort, *self._aim(goal, goal_velocity), self._drawn, weights]
        return self._library.evaluate(self._model, task_methods(self._task)[1], values, self._checked(params))[0]

    def _aim(self, goal: Any, goal_velocity: Any) -> tuple[Any, Any]:
        if not self._task.route_size:
            return (), ()
        if goal is None:
            raise ValueError("The residuals of this task need a goal.")
        return goal, goal_velocity
