"""From observations to the situation in which the next action will take effect."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.actuators import Actuators
from lagrange_envs.control.connection import Connection, Flags
from lagrange_envs.control.estimator import ExtendedKalmanFilter
from lagrange_envs.control.sensors import GoalSensor, Sensors
from lagrange_envs.runtime.model import Floats


class Situation(NamedTuple):
    """Each env as it will be when the next action takes effect, in SI units."""

    state: Floats
    """(envs, 2n). Angles run on from step to step, and are not wrapped."""
    goal: Floats
    """(envs, 2), zero in a task without one. So is its velocity."""
    goal_velocity: Floats


class Observer:
    """Filters where that is wanted, and looks past the delay. `filtered` is as for controllers."""

    def __init__(self, connection: Connection, filtered: bool | None) -> None:
        self._connection, self._filtered = connection, filtered
        self.sensors, self._actuators = Sensors(connection), Actuators(connection)
        self._goal = GoalSensor(connection, self.sensors)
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
        if restarted.any():
            self._restart(restarted)
        state = self.sensors.state(rows, self._state, restarted)
        if self.filter:
            state = np.where(self._uses_filter[:, None], self.filter.correct(rows, restarted), state)
        self._state, model = state, self._connection.model
        goal, velocity = self._goal.read(rows, restarted)
        for effort in self._actuators.pending:
            state, goal = model.step(state, effort), goal + velocity * model.dt
        return Situation(state, goal, velocity)

    def send(self, efforts: Floats) -> NDArray[np.float32]:
        """The actions (envs, m) for these efforts, which are taken to be sent."""
        actions = self._actuators.actions(efforts)
        if self.filter:
            self.filter.advance(self._actuators.send(actions))
        elif self._actuators.pending:
            self._actuators.send(actions)
        return actions

    def _restart(self, restarted: Flags) -> None:
        connection = self._connection
        connection.restart(restarted)
        self._actuators.restart(restarted)
        needed = not self._sees_rates or any(connection.env.options.sensor_noise.values())
        self._uses_filter[restarted] = needed if self._filtered is None else self._filtered
        if not self._uses_filter.any():
            self.filter = None
        elif self.filter is None:
            self.filter = ExtendedKalmanFilter(connection.env, connection.choice)
