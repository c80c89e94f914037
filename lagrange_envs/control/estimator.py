"""An extended Kalman filter on the env's own step and its exact Jacobians."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_envs.compiler.lookup import packed
from lagrange_envs.control.actuators import Actuators
from lagrange_envs.control.connection import Connection, Flags
from lagrange_envs.control.episodes import EpisodeWatch
from lagrange_envs.control.loads import bounded, check_adaptation
from lagrange_envs.control.models import actuation, mobility, with_values
from lagrange_envs.control.rows import as_rows
from lagrange_envs.control.sensors import Sensors
from lagrange_envs.control.turns import Turns
from lagrange_envs.episode.distributions import sample, segments
from lagrange_envs.errors import check_number
from lagrange_envs.runtime.model import Floats, Model

ROUNDING = 1e-6
"""The least standard deviation of a measurement: observations are float32."""
UNSEEN_RATE = 1.0
"""The standard deviation, about zero, of a starting rate that no sensor gives."""
PROBE = 3.0
"""How many standard deviations away the linearisation is checked."""
PLANTS, PERSISTENCE = 8, 0.2
"""Model error is sized by stepping this many plants from `randomize`, and taken to last this many seconds."""
LONGEST_WAIT = 10.0
"""The seconds within which timed pushes are taken to come, in an episode that is longer."""
ALONE = 0.3
"""How much of a joint's unmodelled acceleration may be owed to a load on that joint alone."""


class ExtendedKalmanFilter:
    """Estimates the state from noisy or positions-only observations, for a single env or a batch.

    Call `update` on each observation and `predict` on each action. The sizes of sensor noise, action noise,
    pushes and model error come from the env's options, as does the delay. `process_noise` allows for any
    other error, as a standard deviation in fractions of each effort limit. `model` and `adaptation` are as for
    controllers, though by default no load is estimated.
    An env's estimate starts afresh with the first observation of each of its episodes.
    """

    def __init__(
        self, env: Any, model: Model | str = "nominal", process_noise: float = 0.01, adaptation: float = math.inf
    ) -> None:
        self.connection = connection = Connection(env, model)
        self.env, self.process_noise = connection.env, check_number("process_noise", process_noise)
        self._drift = connection.model.dt / max(check_adaptation(adaptation), connection.model.dt)
        self.sensors, self._actuators = Sensors(connection), Actuators(connection)
        self._turns = Turns(self.sensors, self.model) if self.sensors.ambiguous else None
        self._episode_watch = EpisodeWatch(self.env)

        count, size = connection.count, len(self.model.state_names)
        self._size, whole = size, size + size // 2
        self._state, self._covariance = np.zeros((count, size)), np.zeros((count, whole, whole))
        """The covariance is of the state and then the load."""
        self.load = np.zeros((count, size // 2))
        """The steady force (envs, n) on each joint that the model lacks."""
        self._rows: int | slice = slice(None)
        """What the caller is shown of those: the first env's, or all."""
        # What each env's episode began with.
        self._sensor_covariance = np.zeros((count, size, size))
        self._action_noise, self._push, self._push_lasts = np.zeros((3, count, 1, 1))
        self._is_randomized = np.zeros(count, bool)
        self._plant_values = np.zeros((count, PLANTS, len(self.model.params)))
        self._plants: Model | None = None
        self._absorbed = np.zeros((count, size, PLANTS))
        """The part of each plant's error that has lasted, so that the load would have taken it up."""
        shortest, longest = self.env.options.delays
        self._delay_deviation = np.sqrt(
            np.mean(np.square(np.arange(shortest, longest + 1) - (shortest + longest) // 2))
        )
        self._last_effort = np.zeros((count, self.model.sizes[1]))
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
        return self._covariance[self._rows, : self._size, : self._size].copy()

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
            self.load = np.where(restarted[:, None], 0.0, self.load)
            self._covariance[restarted] = 0.0
            self._covariance[restarted, : self._size, : self._size] = self._sensor_covariance[restarted]
        self._started = True
        return self._state

    def advance(self, effort: Floats) -> None:
        """As `predict`, from the efforts (envs, m) that act now."""
        model, state, load, size = self.model, self._state, self.load, self._size
        self._state = model.step_under(state, effort, load)
        if self._turns:
            self._turns.advance(model, effort)
        doubts = self._doubts()
        linear = model.slopes_under(state, effort, load) @ doubts

        # At a stop the Jacobians alone would claim that the joint is known exactly, so their error counts too.
        shifts = np.multiply.outer([PROBE, -PROBE], np.moveaxis(doubts, -1, 0))
        probes = np.split(np.hstack([state, effort, load]) + shifts, [size, -size // 2], axis=-1)
        ahead, behind = np.moveaxis(model.step_under(*probes) - self._state, 1, -1) / PROBE
        bends = np.concatenate([ahead - linear, behind + linear], axis=-1) / np.sqrt(2)
        lasting, passing = self._jolts(state, effort)
        spread = np.concatenate([linear, bends, lasting, passing], axis=-1)
        carried = np.zeros((len(state), size // 2, spread.shape[-1]))
        carried[..., : doubts.shape[-1]] = doubts[:, -size // 2 :]
        spread = np.concatenate([spread, carried], axis=1)
        self._covariance = spread @ _transposed(spread)
        if self._drift:
            self._covariance[:, size:, size:] += self._load_drift(state, lasting)

    def _doubts(self) -> Floats:
        """(envs, 2n + m + n, k): each column is one deviation of an independent doubt about state, effort and load."""
        size, limits = self._size, self.model.effort_limits
        m, whole = limits.shape[-1], self._covariance.shape[-1]
        # As correlations, since a load's variance may be 1e20 times a position's.
        sizes = np.sqrt(np.diagonal(self._covariance, axis1=1, axis2=2).clip(1e-60))[..., None]
        variances, axes = np.linalg.eigh(self._covariance / sizes / _transposed(sizes))
        roots = sizes * axes * np.sqrt(variances.clip(0))[:, None]
        doubts = np.zeros((len(roots), whole + m, whole + m))
        doubts[:, :size, :whole], doubts[:, size + m :, :whole] = roots[:, :size], roots[:, size:]
        doubts[:, size : size + m, whole:] = self._action_noise * limits[..., None] * np.eye(m)
        return doubts

    def _load_drift(self, state: Floats, jolts: Floats) -> Floats:
        """The covariance (envs, n, n) of its change in a step.

        It follows that of the unmodelled forces, so with good sensors the estimate settles in the time that was asked.
        """
        n = self._size // 2
        inertia = np.linalg.inv(mobility(self.model, state[:, :n])) / self.model.dt
        forces = inertia @ jolts[:, n:]
        # A joint with no motor may bear a load too.
        alone = np.diagonal(inertia, axis1=1, axis2=2) ** 2 * np.square(jolts[:, n:]).sum(axis=-1) * ALONE**2
        return self._drift**2 * (forces @ _transposed(forces) + alone[..., None] * np.eye(n))

    def _blend(self, measured: Floats, restarted: Flags) -> None:
        """Kalman's correction, towards the measured states (envs, 2n)."""
        seen, covariance, identity = self.sensors.measured, self._covariance, np.eye(self._covariance.shape[1])
        noise = self._sensor_covariance[:, seen][:, :, seen]
        expected = covariance[:, seen][:, :, seen] + noise
        gain = _transposed(np.linalg.solve(expected, covariance[:, seen]))
        if self._turns:
            self._turns.check(self._state, measured, expected, gain[:, : self._size], restarted)
        kept = identity - gain @ identity[seen]
        # Joseph's form stays positive definite where a measurement is almost exact.
        self._covariance = kept @ covariance @ _transposed(kept) + gain @ noise @ _transposed(gain)
        change = (gain @ (measured - self._state)[:, seen, None])[..., 0]
        self._state, load = self._state + change[:, : self._size], self.load + change[:, self._size :]
        self.load = np.column_stack(bounded(self.model.equations, self.model.p, list(load.T)))

    def _jolts(self, state: Floats, effort: Floats) -> tuple[Floats, Floats]:
        """What one deviation of each unmodelled force does to the state in a step: (envs, 2n, k) each.

        The first are those that may last, and so be a load. The second are short pushes, and a delay that is unsure.
        """
        model, q = self.model, state[:, : state.shape[1] // 2]
        rates, forces = mobility(model, q) * model.dt, actuation(model, state, effort)
        lasting = [_as_white_noise(rates @ forces * (self.process_noise * model.effort_limits)[..., None, :], model.dt)]
        mistimed = (effort - self._last_effort)[..., None] * self._delay_deviation
        passing, self._last_effort = [_as_white_noise(rates @ forces @ mistimed, model.dt)], effort
        if self._push.any():
            pushes = _as_white_noise(rates @ _transposed(model.tip_jacobian(q)) * self._push, model.dt)
            lasting.append(pushes * self._push_lasts)
            passing.append(pushes * (1 - self._push_lasts))
        if self._plants:
            reached = self._plants.step(state.repeat(PLANTS, axis=0), effort.repeat(PLANTS, axis=0))
            errors = _transposed(reached.reshape(-1, PLANTS, self._size) - model.step(state, effort)[:, None])
            errors -= self._absorbed
            self._absorbed += self._drift * errors
            lasting.append(errors * np.sqrt(max(PERSISTENCE / model.dt, 1.0) / PLANTS))
        return np.concatenate(lasting, axis=-1), np.concatenate(passing, axis=-1)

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
        self._push[restarted] = self._absorbed[restarted] = 0.0
        self._last_effort = np.where(restarted[:, None], 0.0, self._last_effort)
        if push:  # as white noise with the same impulse per second
            rate = push["rate"] if "rate" in push else len(push["at"]) / min(options.duration, LONGEST_WAIT)
            impulse = push["force"] * min(push["duration"], max(PERSISTENCE, options.dt))
            self._push[restarted] = impulse * np.sqrt(rate / options.dt / 2)
            self._push_lasts[restarted] = push["duration"] > PERSISTENCE
        self._draw_plants(restarted, {} if self.connection.choice == "true" else options.randomize)

    def _draw_plants(self, restarted: Flags, randomize: Mapping[str, Any]) -> None:
        """An env without `randomize` gets copies of its own model, which add no error."""
        model, drawn = self.model, self._plant_values
        drawn[restarted] = np.broadcast_to(model.values, drawn[:, 0].shape)[restarted, None]
        shares = np.random.default_rng(0).random(drawn.shape[1:])
        for index, name in enumerate(model.params):
            if name in randomize:
                parts = segments(randomize[name])
                drawn[restarted, :, index] = sample(packed(parts), 0, len(parts), shares[:, index])
        self._is_randomized[restarted] = bool(randomize)
        values = drawn.reshape(-1, drawn.shape[-1])
        if not self._is_randomized.any():
            self._plants = None
        elif self._plants is None or not np.array_equal(values, self._plants.values):
            self._plants = with_values(model, values)

    def _check_started(self) -> None:
        if not self._started:
            raise ValueError("The filter has no estimate yet: call update with the first observation.")


def _as_white_noise(change: Floats, dt: float) -> Floats:
    """(envs, 2n, 2k) from changes of rate (envs, n, k). Part of the shift comes with no lasting change of rate."""
    return np.block([[change * dt / 2, change * dt / np.sqrt(12)], [change, np.zeros_like(change)]])


def _transposed(matrices: Any) -> Floats:
    return matrices.swapaxes(-1, -2)
