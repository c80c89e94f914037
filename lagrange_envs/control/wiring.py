"""How controllers and filters connect to an env: its model, its observations and its actions."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_envs.envs.base import Simulated
from lagrange_envs.errors import LARGEST, as_floats, check_choice, check_finite
from lagrange_envs.ops import wrap
from lagrange_envs.physics.model import Floats, Model


def native(env: Any) -> Any:
    """The env inside any wrappers, which must have left its spaces as they were."""
    inner: Any = getattr(env, "unwrapped", None)
    if not isinstance(inner, Simulated):
        raise ValueError(f"This needs a lagrange_envs env from gym.make or gym.make_vec, not {env!r:.60}.")
    for space in ("observation_space", "action_space"):
        name = f"single_{space}" if inner.simulation.batched else space
        if getattr(env, name) != getattr(inner, name):
            raise ValueError(f"A wrapper has changed this env's {space}. Use the env inside the wrapper.")
    return inner


def chosen_model(env: Simulated, model: Model | str) -> Model:
    """What a `model` keyword stands for at present: "nominal", "true" or a Model."""
    nominal = env.nominal_model
    if not isinstance(model, Model):
        return env.model if check_choice("model", model, ("nominal", "true")) == "true" else nominal
    if model.equations is not nominal.equations or model.dt != nominal.dt:
        raise ValueError(f"model must have the env's system and dt, as in {nominal}; not {model}.")
    if model.values.shape[:-1] not in ((), (env.simulation.count,)):
        raise ValueError(f"model has parameters for {len(model.values)} envs, not {env.simulation.count}.")
    return model


class Sensors:
    """Reads observations by their labels. Results have a row for each env."""

    def __init__(self, env: Simulated) -> None:
        self.count, self.model = env.simulation.count, env.nominal_model
        self.groups = env.simulation.selection.labels
        self.labels = [label for labels in self.groups.values() for label in labels]
        names, self.joints = self.model.state_names, self.model.equations.JOINTS
        self.circular = [i for i, joint in enumerate(self.joints) if joint.coordinate not in self.labels]
        """The joints that are seen as a cosine and a sine."""
        waves = [f"{self.joints[i].name}_{wave}" for wave in ("sin", "cos") for i in self.circular]
        self._waves = self.columns(waves, [names[i] for i in self.circular if not self._has_waves(i)])
        self.measured = [i for i, name in enumerate(names) if name in self.labels or i in self.circular]
        """The components of the state that observations hold."""
        self._direct = [i for i in self.measured if i not in self.circular]
        self._direct_columns = self.columns([names[i] for i in self._direct])

    def _has_waves(self, joint: int) -> bool:
        return {f"{self.joints[joint].name}_{wave}" for wave in ("sin", "cos")} <= set(self.labels)

    def columns(self, labels: list[str], features: list[str] | None = None) -> NDArray[np.intp]:
        """Where the labels are in a row. The error for a missing one asks for `features`."""
        if not set(labels) <= set(self.labels):
            raise ValueError(
                f"The observation lacks {', '.join(features or labels)}, which model-based control needs. "
                "Use observation='features' or 'state', or add that to the list of features."
            )
        return np.array([self.labels.index(label) for label in labels], np.intp)

    def rows(self, observation: Any) -> Floats:
        """(envs, k), with the parts of a Dict observation side by side."""
        if None in self.groups:
            return as_rows("observation", observation, self.count, len(self.labels))
        if not isinstance(observation, Mapping) or set(observation) != set(self.groups):
            raise ValueError(f"observation must be a dict with the keys {', '.join(map(str, self.groups))}.")
        return np.hstack(
            [
                as_rows(f"observation[{key!r}]", observation[key], self.count, len(labels))
                for key, labels in self.groups.items()
            ]
        )

    def is_batch(self, observation: Any) -> bool:
        return np.ndim(observation if None in self.groups else observation[next(iter(self.groups))]) == 2

    def state(self, rows: Floats, near: Floats | None) -> Floats:
        """(envs, 2n), with 0 for rates that are not measured. Angles take the turn that is closest to `near`."""
        state, circular = np.zeros((self.count, 2 * len(self.joints))), self.circular
        state[:, self._direct] = rows[:, self._direct_columns]
        if circular:
            waves = rows[:, self._waves]
            anchor = (middle_pose(self.model) if near is None else near)[..., circular]
            angles = np.arctan2(waves[:, : len(circular)], waves[:, len(circular) :])
            state[:, circular] = anchor + wrap(angles - anchor)
        return state


class Actuators:
    """Turns efforts (envs, m) into actions and back, and keeps those that `action_delay` holds up."""

    def __init__(self, env: Any) -> None:
        self.options, self.count = env.options, env.simulation.count
        if self.options.action not in ("normalized", "effort"):
            raise ValueError(
                f"Model-based control works with efforts, so action={self.options.action!r} cannot serve it. "
                "Valid choices: normalized, effort."
            )
        self.space = env.single_action_space if env.simulation.batched else env.action_space
        self.reset(env.nominal_model)

    def reset(self, model: Model) -> None:
        self._unit = model.effort_limits if self.options.action == "normalized" else 1.0
        self.pending = deque([np.zeros((self.count, *self.space.shape))] * self.options.action_delay)
        """The efforts that were sent and have yet to act, the oldest first."""

    def actions(self, efforts: Floats) -> NDArray[np.float32]:
        return (efforts / self._unit).clip(self.space.low, self.space.high).astype(np.float32)

    def send(self, actions: NDArray[Any]) -> Floats:
        """The efforts that act during the step for which these actions are sent."""
        self.pending.append(actions.clip(self.space.low, self.space.high) * self._unit)
        return self.pending.popleft()


def as_rows(what: str, value: ArrayLike, count: int, size: int) -> Floats:
    array = as_floats(what, value)
    if array.shape != (count, size) and (count, *array.shape) != (1, size):
        raise ValueError(f"{what} must have shape {(count, size)[count == 1 :]}, not {array.shape}.")
    return check_finite(what, array, LARGEST).reshape(count, size)


def joint_ranges(model: Model) -> tuple[Floats, Floats]:
    """The low and the high ends (…, n) of each joint's stops, or else of its travel."""
    ranges = model.equations.joint_ranges(model.p)
    low, high = (np.stack(np.broadcast_arrays(*ends), axis=-1) for ends in zip(*ranges, strict=True))
    return low, high


def middle_pose(model: Model) -> Floats:
    low, high = joint_ranges(model)
    return (low + high) / 2


def joint_damping(model: Model) -> Floats:
    """The diagonal of B: (…, n)."""
    return np.stack(np.broadcast_arrays(*model.equations.damping(model.p)), -1)


def mobility(model: Model, q: Floats) -> Floats:
    """(M + B dt)⁻¹, (…, n, n): the mean acceleration over a step for each unit of force, damping included."""
    inertia: Any = model.mass_matrix(q) + joint_damping(model)[..., None] * model.dt * np.eye(q.shape[-1])
    return np.linalg.inv(inertia)


def each_env(model: Model) -> list[Model]:
    """A model for each env of a batch whose parameters differ, or else just the one."""
    if model.values.ndim == 1:
        return [model]
    return [Model(model.equations, values, model.dt, model.fixed_substeps) for values in model.values]
