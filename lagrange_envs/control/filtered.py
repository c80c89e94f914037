"""A Kalman filter in front of any controller or policy."""

from typing import Any

import numpy as np

from lagrange_envs.control.estimator import ExtendedKalmanFilter
from lagrange_envs.control.wiring import native
from lagrange_envs.envs.features import all_features
from lagrange_envs.physics.model import Floats


class Filtered:
    """Gives `controller` observations that are recomputed from the filter's estimate.

    They have the features of the env `like`, by default `env`'s own. So a policy that needs rates can run on
    an env that shows only positions. Other keywords go to `ExtendedKalmanFilter`.
    """

    def __init__(self, controller: Any, env: Any, like: Any = None, **keywords: Any) -> None:
        self.controller, self.batched = controller, getattr(controller, "batched", False)
        self.filter = ExtendedKalmanFilter(env, **keywords)
        task, sensors = self.filter.env.simulation.task, self.filter.sensors
        self._goal_columns = sensors.columns(["goal_x", "goal_y"] if task.route_size else [], ["goal"])
        shown = native(env if like is None else like).simulation
        if (shown.task.equations, type(shown.task)) != (task.equations, type(task)):
            raise ValueError("`like` must be an env of the same system and task.")
        self._groups = shown.selection.labels
        if not self._groups:
            raise ValueError("Pixels cannot be recomputed from an estimate: `like` must observe features.")
        self.reset()
        known = self._values(np.zeros((1, len(sensors.labels))), np.zeros((1, 2 * len(sensors.joints))))
        sensors.columns([label for labels in self._groups.values() for label in labels if label not in known])
        self.reset()

    def reset(self) -> None:
        self._last_goal: Floats | None = None
        self.filter.reset()
        if hasattr(self.controller, "reset"):
            self.controller.reset()

    def __call__(self, observation: Any) -> Any:
        sensors = self.filter.sensors
        rows = sensors.rows(observation)
        values, chosen = self._values(rows, self.filter.correct(rows)), sensors.is_batch(observation)
        parts = {
            key: np.stack([values[label] for label in labels], axis=-1).astype(np.float32)
            for key, labels in self._groups.items()
        }
        parts = parts if chosen else {key: part[0] for key, part in parts.items()}
        action = self.controller(parts.get(None, parts))
        self.filter.predict(action)
        return action

    def _values(self, rows: Floats, state: Floats) -> dict[str, Floats]:
        """Label → (envs,): what follows from the state and the goal, and the rest as it was observed."""
        model, task, goal = self.filter.model, self.filter.env.simulation.task, rows[:, self._goal_columns]
        velocity = (goal - (goal if self._last_goal is None else self._last_goal)) / model.dt
        self._last_goal = goal
        q, qd = (list(half) for half in np.split(state.T, 2))
        rest = [0.0] * model.effort_limits.shape[-1]
        now = task.moment(model.p, q, qd, rest, goal.T, velocity.T)
        features = all_features(task, now, now, rest, 0.0)
        for unknown in ("time", "previous_action", "true_state", "params", "achieved_goal"):
            features.pop(unknown, None)
        computed = {label: value for parts in features.values() for label, value in parts.items()}
        return dict(zip(self.filter.sensors.labels, rows.T, strict=True)) | computed
