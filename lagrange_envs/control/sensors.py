"""From observations to states and goals."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.connection import Connection, Flags
from lagrange_envs.control.models import middle_pose
from lagrange_envs.control.rows import as_rows
from lagrange_envs.ops import wrap
from lagrange_envs.runtime.model import Floats


def label_groups(env: Any) -> dict[str | None, tuple[str, ...]]:
    """The labels under each key of a Dict observation, or under None for any other. Pixels have no labels."""
    names = env.observation_names
    return dict(names) if isinstance(names, Mapping) else {None: names}


class Sensors:
    """Reads observations by their labels. Results have a row for each env."""

    def __init__(self, connection: Connection) -> None:
        self._connection, self.count = connection, connection.count
        self.groups = label_groups(connection.env)
        self.labels = [label for labels in self.groups.values() for label in labels]
        names, self.joints = connection.model.state_names, connection.model.equations.JOINTS
        self.circular = [i for i, joint in enumerate(self.joints) if joint.coordinate not in self.labels]
        """The joints that are seen as a cosine and a sine."""
        unseen = [names[i] for i in self.circular if not self._has_cosine_and_sine(i)]
        self._sines = self.columns([f"{self.joints[i].name}_sin" for i in self.circular], unseen)
        self._cosines = self.columns([f"{self.joints[i].name}_cos" for i in self.circular], unseen)
        self.measured = [i for i, name in enumerate(names) if name in self.labels or i in self.circular]
        """The components of the state that observations hold."""
        self._direct = np.setdiff1d(self.measured, self.circular)
        self._circular = np.array(self.circular, np.intp)  # as an index, an array is quicker than a list
        self._direct_columns = self.columns([names[i] for i in self._direct])
        travel = np.diff(connection.model.joint_limits)[..., 0]
        self.ambiguous = [i for i in self.circular if not connection.periodic[i] and np.any(travel[..., i] > math.tau)]
        """The joints whose whole turns matter, but are not seen."""

    def _has_cosine_and_sine(self, joint: int) -> bool:
        name = self.joints[joint].name
        return f"{name}_cos" in self.labels and f"{name}_sin" in self.labels

    def columns(self, labels: list[str], features: list[str] | None = None) -> NDArray[np.intp]:
        """Where the labels are in a row. The error for a missing one asks for `features`."""
        if not set(labels) <= set(self.labels):
            raise ValueError(
                f"The observation lacks {', '.join(features or labels)}, which model-based control needs. "
                "Use observation='features' or 'state', or add that to the list of features."
            )
        return np.array([self.labels.index(label) for label in labels], np.intp)

    def unknown_turns(self, joints: Iterable[int], reason: str) -> ValueError:
        """The error for ambiguous joints whose whole angle is needed."""
        names = ", ".join(self.joints[joint].coordinate for joint in joints)
        return ValueError(
            f"The observation has only the cosine and sine of {names}, which is not periodic: a whole turn changes "
            f"the motion or the task, and {reason}. Use observation='state', or add that to the list of features."
        )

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

    def state(self, rows: Floats, near: Floats, restarted: Flags | None) -> Floats:
        """(envs, 2n), with 0 for rates that are not measured.

        Angles take the turn that is closest to `near` (envs, 2n), or to the middle of their range on a restart.
        """
        state, circular = np.zeros((self.count, 2 * len(self.joints))), self._circular
        state[:, self._direct] = rows.take(self._direct_columns, 1)
        if self.circular:
            anchor = near.take(circular, 1)
            if restarted is not None:
                anchor = np.where(restarted[:, None], middle_pose(self._connection.model)[..., circular], anchor)
            angles = np.arctan2(rows.take(self._sines, 1), rows.take(self._cosines, 1))
            state[:, circular] = anchor + wrap(angles - anchor)
        return state


class GoalSensor:
    """Reads the goal, and finds its velocity, which not every observation has. Noise never touches the goal."""

    def __init__(self, connection: Connection, sensors: Sensors) -> None:
        task = connection.task
        self._columns = sensors.columns(["goal_x", "goal_y"], ["goal"]) if task.route_size else None
        self._moves, self._dt = task.goal_moves, connection.model.dt
        self._last = np.zeros((connection.count, 2))

    def read(self, rows: Floats, restarted: Flags) -> tuple[Floats, Floats]:
        """The goal and its velocity, (envs, 2) each. Both are zero in a task without a goal."""
        goal = np.zeros(self._last.shape) if self._columns is None else rows.take(self._columns, 1)
        velocity = np.zeros(goal.shape)
        if self._moves:
            velocity = np.where(restarted[:, None], 0.0, (goal - self._last) / self._dt)
        self._last = goal
        return goal, velocity
