"""From observations to the situation in which the next action will take effect."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.actuators import Actuators
from lagrange_envs.control.connection import Connection, Flags
from lagrange_envs.control.estimator import ExtendedKalmanFilter
from lagrange_envs.control.loads import LoadObserver, SteadyPart, check_adaptation
from lagrange_envs.control.sensors import GoalSensor, Sensors
from lagrange_envs.runtime.model import Floats


class Situation(NamedTuple):
    """Each env as it will be when the next action takes effect, in SI units."""

    state: Floats
    """(envs, 2n). Angles run on from step to step, and are not wrapped."""
    goal: Floats
    """(envs, 2), zero in a task without one. So is its velocity."""
    goal_velocity: Floats
    load: Floats
    """(envs, n): the steady force on each joint that the model lacks, as far as it is known."""
    drawn: Floats
    """(envs, k): the task's own numbers, in the order of its `drawn_names`."""


class Observer:
    """Filters where that is wanted, and looks past the delay. The keywords are as for controllers."""

    def __init__(self, connection: Connection, filtered: bool | None, adaptation: float) -> None:
        self._connection, self._filtered = connection, filtered
        self._adaptation = check_adaptation(adaptation)
        self._loads = LoadObserver(connection, self._adaptation)
        n, m = connection.model.sizes
        share = -np.expm1(-connection.model.dt / (2 * self._adaptation))
        self._steady = SteadyPart(self._loads.load.shape, share) if m < n else None
        self.sensors, self._actuators = Sensors(connection), Actuators(connection)
        self._goal = GoalSensor(connection, self.sensors)
        self._drawn = self.sensors.columns(list(connection.task.drawn_names), ["drawn"])
        if self.sensors.ambiguous:
            raise self.sensors.unknown_turns(self.sensors.ambiguous, "a controller must know which turn it is on")
        self._state = np.zeros((connection.count, len(connection.model.state_names)))
        self._sees_rates = len(self.sensors.measured) == self._state.shape[1]
        if not isinstance(filtered, bool | None):
            raise ValueError(f"filtered must be True, False or None, not {filtered!r}.")
        if filtered is False and not self._sees_rates:
            raise ValueError("The observation lacks some joint's velocity, so filtered cannot be False.")
        self._uses_filter = np.zeros(connection.count, bool)
        self.filter: ExtendedKalmanFilter | None = None

    def situation(self, rows: Floats, restarted: Flags) -> Situation:
        """From `Sensors.rows`, and flags (envs,) for those that are the first of an episode."""
        has_restarts, loads = restarted.any(), self._loads
        if has_restarts:
            self._restart(restarted)
        state = self.sensors.state(rows, self._state, restarted if has_restarts else None)
        loads.update(self._state, state)
        if has_restarts:
            loads.load[restarted] = 0.0
        load = loads.load
        if self.filter:
            state = np.where(self._uses_filter[:, None], self.filter.correct(rows, restarted), state)
            load = np.where(self._uses_filter[:, None], self.filter.load, load)
        if self._steady:
            load = self._steady.of(load)
        self._state, model = state, self._connection.model
        goal, velocity = self._goal.read(rows, restarted)
        for effort in self._actuators.pending:
            state, goal = model.step_under(state, effort, load), goal + velocity * model.dt
        return Situation(state, goal, velocity, load, rows.take(self._drawn, 1))

    def send(self, efforts: Floats) -> NDArray[np.float32]:
        """The actions (envs, m) for these efforts, which are taken to be sent."""
        actions = self._actuators.actions(efforts)
        self._loads.effort = self._actuators.send(actions)
        if self.filter:
            self.filter.advance(self._loads.effort)
        return actions

    def _restart(self, restarted: Flags) -> None:
        connection = self._connection
        connection.restart(restarted)
        self._actuators.restart(restarted)
        if self._steady:
            self._steady.restart(restarted)
        needed = not self._sees_rates or any(connection.env.options.sensor_noise.values())
        self._uses_filter[restarted] = needed if self._filtered is None else self._filtered
        if not self._uses_filter.any():
            self.filter = None
        elif self.filter is None:
            self.filter = ExtendedKalmanFilter(connection.env, connection.choice, adaptation=self._adaptation)
