"""An extended Kalman filter on the env's own step and its exact Jacobians."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_envs.control.actuators import Actuators
from lagrange_envs.control.connection import Connection, Flags
from lagrange_envs.control.episodes import EpisodeWatch
from lagrange_envs.control.models import actuation, mobility, with_values
from lagrange_envs.control.rows import as_rows
from lagrange_envs.control.sensors import Sensors
from lagrange_envs.control.turns import Turns
from lagrange_envs.errors import check_number
from lagrange_envs.runtime.model import Floats, Model
from lagrange_envs.runtime.plant import parameter_extremes

ROUNDING = 1e-6
"""The least standard deviation of a measurement: observations are float32."""
UNSEEN_RATE = 1.0
"""The standard deviation, about zero, of a starting rate that no sensor gives."""
PROBE = 3.0
"""How many standard deviations away the linearisation is checked."""
PLANTS, PERSISTENCE = 8, 0.2
"""Model error is sized by stepping this many plants from `randomize`, and taken to last this many seconds."""


class ExtendedKalmanFilter:
    """Estimates the state from noisy or positions-only observations, for a single env or a batch.

    Call `update` on each observation and `predict` on each action. The sizes of sensor noise, action noise,
    pushes and model error come from the env's options, as does the delay. `process_noise` allows for any
    other error, as a standard deviation in fractions of each effort limit. `model` is as for controllers.
    An env's estimate starts afresh with the first observation of each of its episodes.
    """

    def __init__(self, env: Any, model: Model | str = "nominal", process_noise: float = 0.01) -> None:
        self.connection = connection = Connection(env, model)
        self.env, self.process_noise = connection.env, check_number("process_noise", process_noise)
        self.sensors, self._actuators = Sensors(connection), Actuators(connection)
        self._turns = Turns(self.sensors, self.model) if self.sensors.ambiguous else None
        self._episode_watch = EpisodeWatch(self.env)

        count, size = connection.count, len(self.model.state_names)
        self._state, self._covariance = np.zeros((count, size)), np.zeros((count, size, size))
        self._rows: int | slice = slice(None)
        """What the caller is shown of those: the first env's, or all."""
        # What each env's episode began with.
        self._sensor_covariance = np.zeros((count, size, size))
        self._action_noise, self._push = np.zeros((2, count, 1, 1))
        self._is_randomized = np.zeros(count, bool)
        self._plant_values = np.zeros((count, PLANTS, len(self.model.params)))
        self._plants: Model | None = None
        self.reset()

    def reset(self) -> None:
        """Take the next observation as the first of every env's episode. The env's own resets need no such call."""
        self._started = False

    @property
    def model(self) -> Model:
        return self.connection.model

    @property
    def state(self) -> Floats:
        """The estimate (…, 2n), with a batch axis if the observations have one."""
        self._check_started()
        return self._state[self._rows].copy()

    @property
    def covariance(self) -> Floats:
        """(…, 2n, 2n)."""
        self._check_started()
        return self._covariance[self._rows].copy()

    def update(self, observation: Any) -> Floats:
        """Take in an observation, and return `state`."""
        self.correct(self.sensors.rows(observation), self._episode_watch.restarted())
        self._episode_watch.acknowledge()
        self._rows = slice(None) if self.sensors.is_batch(observation) else 0
        return self.state

    def predict(self, action: ArrayLike) -> None:
        """Move the estimate on by the step for which this action is sent."""
        self._check_started()
        actuators = self._actuators
        self.advance(actuators.send(as_rows("action", action, self.connection.count, *actuators.space.shape)))

    def correct(self, rows: Floats, restarted: Flags) -> Floats:
        """As `update`, from `Sensors.rows` to (envs, 2n). `restarted` (envs,) flags the first rows of episodes."""
        if not self._started:
            restarted = np.ones_like(restarted)
        if restarted.any():
            self._read_options(restarted)
        measured = self.sensors.state(rows, self._state, restarted)
        if not restarted.all():
            self._blend(measured, restarted)
        if restarted.any():
            if self._turns:
                measured = self._turns.restart(self.model, measured, restarted)
            self._state = np.where(restarted[:, None], measured, self._state)
            self._covariance[restarted] = self._sensor_covariance[restarted]
        self._started = True
        return self._state

    def advance(self, effort: Floats) -> None:
        """As `predict`, from the efforts (envs, m) that act now."""
        model, state, size = self.model, self._state, self._state.shape[1]
        self._state = model.step(state, effort)
        if self._turns:
            self._turns.advance(model, effort)
        # Each column is one standard deviation of an independent doubt about the state and the effort.
        variances, axes = np.linalg.eigh(self._covariance)
        doubts = np.tile(np.eye(size + effort.shape[1]), (len(state), 1, 1))
        doubts[:, :size, :size] = axes * np.sqrt(variances.clip(0))[:, None]
        doubts[:, size:] *= self._action_noise * model.effort_limits[..., None]
        linear = np.concatenate(model.linearize(state, effort), axis=-1) @ doubts

        # At a stop the Jacobians alone would claim that the joint is known exactly, so their error counts too.
        causes = [linear, self._jolts(state, effort)]
        for reach in (PROBE, -PROBE):
            shifts = reach * np.moveaxis(doubts, -1, 0)
            reached = model.step(state + shifts[..., :size], effort + shifts[..., size:]) - self._state
            causes.append((np.moveaxis(reached, 0, -1) / reach - linear) / np.sqrt(2))
        if self._plants:
            reached = self._plants.step(state.repeat(PLANTS, axis=0), effort.repeat(PLANTS, axis=0))
            errors = reached.reshape(-1, PLANTS, size) - self._state[:, None]
            causes.append(_transposed(errors) * np.sqrt(max(PERSISTENCE / model.dt, 1.0) / PLANTS))
        spread = np.concatenate(causes, axis=-1)
        self._covariance = spread @ _transposed(spread)

    def _blend(self, measured: Floats, restarted: Flags) -> None:
        """Kalman's correction, towards the measured states (envs, 2n)."""
        seen, covariance, identity = self.sensors.measured, self._covariance, np.eye(self._state.shape[1])
        noise = self._sensor_covariance[:, seen][:, :, seen]
        expected = covariance[:, seen][:, :, seen] + noise
        gain = _transposed(np.linalg.solve(expected, covariance[:, seen]))
        if self._turns:
            self._turns.check(self._state, measured, expected, gain, restarted)
        kept = identity - gain @ identity[seen]
        # Joseph's form stays positive definite where a measurement is almost exact.
        self._covariance = kept @ covariance @ _transposed(kept) + gain @ noise @ _transposed(gain)
        self._state = self._state + (gain @ (measured - self._state)[:, seen, None])[..., 0]

    def _jolts(self, state: Floats, effort: Floats) -> Floats:
        """(envs, 2n, k): what one standard deviation of each unmodelled force does to the state in a step."""
        model, q = self.model, state[:, : state.shape[1] // 2]
        forces = actuation(model, state, effort) * (self.process_noise * model.effort_limits)[..., None, :]
        rates = mobility(model, q) * model.dt
        changes = [rates @ forces]
        if self._push.any():
            changes.append(rates @ _transposed(model.tip_jacobian(q)) * self._push)
        change = np.concatenate(changes, axis=-1)
        shift = change * model.dt  # as for white noise, part of it comes with no lasting change of rate
        return np.block([[shift / 2, shift / np.sqrt(12)], [change, np.zeros_like(change)]])

    def _read_options(self, restarted: Flags) -> None:
        self.connection.restart(restarted)
        self._actuators.restart(restarted)
        options, push = self.env.options, self.env.options.push
        deviations = [
            options.sensor_noise.get(name, 0.0) if index in self.sensors.measured else UNSEEN_RATE
            for index, name in enumerate(self.model.state_names)
        ]
        self._sensor_covariance[restarted] = np.diag(np.square(deviations) + ROUNDING**2)
        self._action_noise[restarted] = options.action_noise
        self._push[restarted] = 0.0
        if push:  # as white noise with the same impulse per second
            self._push[restarted] = push["force"] * push["duration"] * np.sqrt(push["rate"] / options.dt / 2)
        self._draw_plants(restarted, {} if self.connection.choice == "true" else options.randomize)

    def _draw_plants(self, restarted: Flags, randomize: Mapping[str, Any]) -> None:
        """An env without `randomize` gets copies of its own model, which add no error."""
        model, drawn = self.model, self._plant_values
        own = np.broadcast_to(model.values, drawn[:, 0].shape)[restarted, None]
        low, high = parameter_extremes(model.equations, own, randomize)
        drawn[restarted] = low + (high - low) * np.random.default_rng(0).random(drawn.shape[1:])
        self._is_randomized[restarted] = bool(randomize)
        values = drawn.reshape(-1, drawn.shape[-1])
        if not self._is_randomized.any():
            self._plants = None
        elif self._plants is None or not np.array_equal(values, self._plants.values):
            self._plants = with_values(model, values)

    def _check_started(self) -> None:
        if not self._started:
            raise ValueError("The filter has no estimate yet: call update with the first observation.")


def _transposed(matrices: Any) -> Floats:
    return matrices.swapaxes(-1, -2)
