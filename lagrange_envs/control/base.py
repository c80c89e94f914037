"""What the model-based controllers share: from an observation to a state, and from efforts to an action."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.estimator import ExtendedKalmanFilter
from lagrange_envs.control.wiring import Actuators, Sensors, chosen_model, native
from lagrange_envs.physics.model import Floats, Model
from lagrange_envs.tasks import Task


class Situation(NamedTuple):
    """Each env as it will be when the next action takes effect, in SI units."""

    state: Floats
    """(envs, 2n). Angles run on from step to step, and are not wrapped."""
    goal: Floats
    """(envs, 2), zero in a task without one. So is its velocity."""
    goal_velocity: Floats


class Controller:
    """A subclass defines `decide`, and `begin` if it has gains to compute or memory to clear.

    `model` is "nominal", "true" (an oracle that reads the plant's at each reset) or a Model. `filtered` puts
    a Kalman filter in front: by default, when the env has sensor noise or does not show every rate.
    """

    batched = True
    """Tells `evaluate` that one controller can serve a batch."""
    filter: ExtendedKalmanFilter | None
    """This episode's, from its first decision on."""

    def __init__(self, env: Any, model: Model | str = "nominal", filtered: bool | None = None) -> None:
        self.env = env = native(env)
        self.count, self.dt = env.simulation.count, env.dt
        self.model, self._model_choice = chosen_model(env, model), model
        self._sensors, self._actuators = Sensors(env), Actuators(env)
        self._goal_columns = self._sensors.columns(["goal_x", "goal_y"] if self.task.route_size else [], ["goal"])
        self._sees_rates = len(self._sensors.measured) == len(self.model.state_names)
        if not isinstance(filtered, bool | None):
            raise ValueError(f"filtered must be True, False or None, not {filtered!r}.")
        if filtered is False and not self._sees_rates:
            raise ValueError("The observation lacks some joint's velocity, so filtered cannot be False.")
        self._filtered = filtered
        self.reset()

    @property
    def task(self) -> Task:
        return self.env.simulation.task

    def reset(self) -> None:
        """Start an episode, for every env of a batch. Parameters and options are read at its first decision."""
        self._last: tuple[Floats, Floats] | None = None

    def __call__(self, observation: Any) -> NDArray[np.float32]:
        """The action (m,) for one env's observation, or (envs, m) for a batch's."""
        rows = self._sensors.rows(observation)
        if is_first := self._last is None:
            self._start_episode()
        situation = self._situation(rows)
        if is_first:
            self.begin(situation)
        actions = self._actuators.actions(self.decide(situation))
        applied = self._actuators.send(actions)
        if self.filter:
            self.filter.advance(applied)
        return actions if self._sensors.is_batch(observation) else actions[0]

    def begin(self, situation: Situation) -> None:
        """Called before an episode's first decision, with `model` up to date."""

    def decide(self, situation: Situation) -> Floats:
        """Efforts (envs, m) in SI units. They may exceed their limits."""
        raise NotImplementedError(f"{type(self).__name__} must define decide")

    def _start_episode(self) -> None:
        self.model = chosen_model(self.env, self._model_choice)
        self._actuators.reset(self.model)
        needed = not self._sees_rates or any(self.env.options.sensor_noise.values())
        wanted = needed if self._filtered is None else self._filtered
        self.filter = ExtendedKalmanFilter(self.env, self._model_choice) if wanted else None

    def _situation(self, rows: Floats) -> Situation:
        goal = rows[:, self._goal_columns] if self.task.route_size else np.zeros((self.count, 2))
        last_state, last_goal = self._last or (None, goal)
        state = self.filter.correct(rows) if self.filter else self._sensors.state(rows, last_state)
        self._last = state, goal
        # Not every observation has the goal's velocity, and noise never touches the goal.
        velocity = (goal - last_goal) * (self.task.goal_moves / self.dt)
        for effort in self._actuators.pending:
            state, goal = self.model.step(state, effort), goal + velocity * self.dt
        return Situation(state, goal, velocity)
