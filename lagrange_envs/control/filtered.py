"""A Kalman filter in front of any controller or policy."""

import copy
import math
from typing import Any

import numpy as np

from lagrange_envs.control.cohorts import Cohorts
from lagrange_envs.control.connection import Flags
from lagrange_envs.control.episodes import EpisodeWatch
from lagrange_envs.control.estimator import ExtendedKalmanFilter
from lagrange_envs.control.models import middle_pose
from lagrange_envs.control.sensors import GoalSensor, label_groups
from lagrange_envs.control.unwrapping import unwrapped_env
from lagrange_envs.episode.features import all_features, label_at
from lagrange_envs.runtime.model import Floats


class Filtered:
    """Gives `controller` observations that are recomputed from the filter's estimate.

    They have the features of the env `like`, by default `env`'s own. So a policy that needs rates can run on
    an env that shows only positions. Other keywords go to `ExtendedKalmanFilter`.

    The controller restarts with `env`'s episodes: through its `mark_restarts`, or else through its `reset`.
    """

    def __init__(self, controller: Any, env: Any, like: Any = None, **keywords: Any) -> None:
        self.controller, self.batched = controller, getattr(controller, "batched", False)
        self.filter = ExtendedKalmanFilter(env, **keywords)
        self._goal = GoalSensor(self.filter.connection, self.filter.sensors)
        self._like = unwrapped_env(env if like is None else like)
        task, shown = self.filter.connection.task, self._like.task.definition
        if (shown.equations, type(shown)) != (task.equations, type(task)):
            raise ValueError("`like` must be an env of the same system and task.")
        if not self._like.observation_names:
            raise ValueError("Pixels cannot be recomputed from an estimate: `like` must observe features.")
        self._groups = label_groups(self._like)
        self._labels = [label for _, label in self._like.simulation.selection.components]
        self._shown: dict[str, Floats] = {}
        self._check_features()
        self._episode_watch, self._cohorts = EpisodeWatch(self.filter.env), Cohorts()
        self.reset()

    def reset(self) -> None:
        """Take the next observation as the first of every env's episode. The env's own resets need no such call."""
        self._episode_watch.reset()
        self.filter.reset()
        if hasattr(self.controller, "reset"):
            self.controller.reset()

    def __call__(self, observation: Any) -> Any:
        sensors = self.filter.sensors
        rows, restarted = sensors.rows(observation), self._episode_watch.restarted()
        values = dict(zip(sensors.labels, rows.T, strict=True))
        drawn = [values[name] for name in self.filter.connection.task.drawn_names]
        values |= self._computed(self.filter.correct(rows, restarted), *self._goal.read(rows, restarted), drawn)
        values |= self._earlier(values, restarted)
        shown = slice(None) if sensors.is_batch(observation) else 0
        parts = {
            key: np.stack([values[label] for label in labels], axis=-1).astype(np.float32)[shown]
            for key, labels in self._groups.items()
        }
        action = self._action(parts.get(None, parts), restarted)
        self._episode_watch.acknowledge()
        self.filter.predict(action)
        return action

    def _earlier(self, values: dict[str, Floats], restarted: Flags) -> dict[str, Floats]:
        """What a history shows, by label. It then takes in the present `values`."""
        earlier = {}
        for label in self._labels:
            for age in range(1, self._like.options.history):
                before = self._shown.get(label_at(label, age - 1), values[label])
                earlier[label_at(label, age)] = np.where(restarted, values[label], before)
        self._shown = values | earlier
        return earlier

    def _action(self, observation: Any, restarted: Flags) -> Any:
        controller, connection = self.controller, self.filter.connection
        if hasattr(controller, "mark_restarts"):
            controller.mark_restarts(restarted)
            return controller(observation)
        if not hasattr(controller, "reset"):
            return controller(observation)
        if restarted.any():
            shared = (connection.env, self._like, connection.model.equations)
            starter = self._cohorts.start(controller, restarted, shared)
            if not self._episode_watch.was_reset:
                starter.reset()
        return self._cohorts.answers(lambda member: member(copy.deepcopy(observation)))

    def _computed(self, state: Floats, goal: Floats, goal_velocity: Floats, drawn: list[Floats]) -> dict[str, Floats]:
        """Label → (envs,), for what follows from the state and the goal."""
        model, task = self.filter.model, self.filter.connection.task
        q, qd = (list(half) for half in np.split(state.T, 2))
        rest = [0.0] * model.effort_limits.shape[-1]
        target = (list(goal.T), list(goal_velocity.T)) if task.route_size else ([], [])
        now = task.moment(model.p, q, qd, rest, *target, drawn)
        features = all_features(task, now, now, rest, 0.0)
        for unknown in ("time", "previous_action", "true_state", "params", "achieved_goal"):
            features.pop(unknown, None)
        zeros = np.zeros(len(state))  # a feature may be a constant
        return {label: zeros + value for parts in features.values() for label, value in parts.items()}

    def _check_features(self) -> None:
        """Each must be observed or computed, and must not depend on turns that the filter can only guess."""
        sensors, labels, names = self.filter.sensors, self._labels, list(self.filter.connection.task.drawn_names)
        drawn = [np.ones(sensors.count)] * len(sensors.columns(names, ["drawn"]))
        state, goal = np.zeros((sensors.count, 2 * len(sensors.joints))), np.ones((sensors.count, 2))
        state[:, : len(sensors.joints)] = middle_pose(self.filter.model)
        with np.errstate(all="ignore"):
            known = self._computed(state, goal, goal, drawn)
            sensors.columns([label for label in labels if label not in known])
            for joint in sensors.ambiguous:
                turned = self._computed(state + math.tau * np.eye(state.shape[1])[joint], goal, goal, drawn)
                for label in labels:
                    if label in known and not np.allclose(turned[label], known[label], equal_nan=True):
                        raise sensors.unknown_turns([joint], f"the controller is shown {label}, which depends on it")
