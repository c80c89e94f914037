"""An extended Kalman filter on the env's own step and its exact Jacobians."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_envs.control.wiring import Actuators, Sensors, as_rows, chosen_model, mobility, native
from lagrange_envs.envs.plant import parameter_extremes
from lagrange_envs.errors import check_number
from lagrange_envs.physics.model import Floats, Model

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
    """

    _state: Floats
    _covariance: Floats
    _rows: int | slice
    """What the caller is shown of those: the first env's, or all."""

    def __init__(self, env: Any, model: Model | str = "nominal", process_noise: float = 0.01) -> None:
        self.env = env = native(env)
        self.process_noise = check_number("process_noise", process_noise)
        self.model, self._model_choice = chosen_model(env, model), model
        self.sensors, self._actuators = Sensors(env), Actuators(env)
        self.reset()

    def reset(self) -> None:
        """Start an episode, for every env of a batch."""
        self._started = False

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
        self.correct(self.sensors.rows(observation))
        self._rows = slice(None) if self.sensors.is_batch(observation) else 0
        return self.state

    def predict(self, action: ArrayLike) -> None:
        """Move the estimate on by the step for which this action is sent."""
        self._check_started()
        actuators = self._actuators
        self.advance(actuators.send(as_rows("action", action, actuators.count, *actuators.space.shape)))

    def correct(self, rows: Floats) -> Floats:
        """As `update`, from `Sensors.rows` to (envs, 2n)."""
        if not self._started:
            return self._start(rows)
        seen, covariance = self.sensors.measured, self._covariance
        innovation = (self.sensors.state(rows, self._state) - self._state)[:, seen, None]
        noise = np.diag(self._variances[seen])
        gain = _transposed(np.linalg.solve(covariance[:, seen][:, :, seen] + noise, covariance[:, seen]))
        kept = np.eye(len(self._variances)) - gain @ np.eye(len(self._variances))[seen]
        # Joseph's form stays positive definite where a measurement is almost exact.
        self._covariance = kept @ covariance @ _transposed(kept) + gain @ noise @ _transposed(gain)
        self._state = self._state + (gain @ innovation)[..., 0]
        return self._state

    def advance(self, effort: Floats) -> None:
        """As `predict`, from the efforts (envs, m) that act now."""
        model, state, size = self.model, self._state, len(self._variances)
        self._state = model.step(state, effort)
        # Each column is one standard deviation of an independent doubt about the state and the effort.
        variances, axes = np.linalg.eigh(self._covariance)
        doubts = np.tile(np.eye(size + effort.shape[1]), (len(state), 1, 1))
        doubts[:, :size, :size] = axes * np.sqrt(variances.clip(0))[:, None]
        doubts[:, size:] *= (self._options.action_noise * model.effort_limits)[..., None]
        linear = np.concatenate(model.linearize(state, effort), axis=-1) @ doubts

        # At a stop the Jacobians alone would claim that the joint is known exactly, so their error counts too.
        causes = [linear, self._jolts(state)]
        for reach in (PROBE, -PROBE):
            shifts = reach * np.moveaxis(doubts, -1, 0)
            reached = model.step(state + shifts[..., :size], effort + shifts[..., size:]) - self._state
            causes.append((np.moveaxis(reached, 0, -1) / reach - linear) / np.sqrt(2))
        if self._plants:
            errors = self._plants.step(state[:, None], effort[:, None]) - self._state[:, None]
            causes.append(_transposed(errors) * np.sqrt(max(PERSISTENCE / model.dt, 1.0) / PLANTS))
        spread = np.concatenate(causes, axis=-1)
        self._covariance = spread @ _transposed(spread)

    def _jolts(self, state: Floats) -> Floats:
        """(envs, 2n, k): what one standard deviation of each unmodelled force does to the state in a step."""
        model, push = self.model, self._options.push
        q = state[:, : state.shape[1] // 2]
        forces = model.actuation_matrix * (self.process_noise * model.effort_limits)[..., None, :]
        rates = mobility(model, q) * model.dt
        changes = [rates @ forces]
        if push:  # as white noise with the same impulse per second
            size = push["force"] * push["duration"] * np.sqrt(push["rate"] / model.dt / 2)
            changes.append(rates @ _transposed(model.tip_jacobian(q)) * size)
        change = np.concatenate(changes, axis=-1)
        shift = change * model.dt  # as for white noise, part of it comes with no lasting change of rate
        return np.block([[shift / 2, shift / np.sqrt(12)], [change, np.zeros_like(change)]])

    def _start(self, rows: Floats) -> Floats:
        self.model = model = chosen_model(self.env, self._model_choice)
        self._options = options = self.env.options
        self._actuators.reset(model)
        deviations = [
            options.sensor_noise.get(name, 0.0) if index in self.sensors.measured else UNSEEN_RATE
            for index, name in enumerate(model.state_names)
        ]
        self._variances = np.square(deviations) + ROUNDING**2
        self._plants = None
        if options.randomize and self._model_choice != "true":
            low, high = parameter_extremes(model.equations, np.atleast_2d(model.values)[0], options.randomize)
            values = np.random.default_rng(0).uniform(low, high, (PLANTS, len(low)))
            self._plants = Model(model.equations, values, model.dt, model.fixed_substeps)
        self._state = self.sensors.state(rows, None)
        self._covariance = np.tile(np.diag(self._variances), (len(rows), 1, 1))
        self._rows = slice(None)
        self._started = True
        return self._state

    def _check_started(self) -> None:
        if not self._started:
            raise ValueError("The filter has no estimate yet: call update with the first observation.")


def _transposed(matrices: Any) -> Floats:
    return matrices.swapaxes(-1, -2)
