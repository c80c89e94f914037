"""What the model-based controllers share: they restart with each env's episode, and decide on efforts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.cohorts import Cohorts
from lagrange_envs.control.connection import Connection, Flags
from lagrange_envs.control.designs import Indices
from lagrange_envs.control.episodes import EpisodeWatch
from lagrange_envs.control.estimator import ExtendedKalmanFilter
from lagrange_envs.control.observer import Observer, Situation
from lagrange_envs.runtime.model import Floats, Model
from lagrange_envs.tasks import Task

ADAPTATION = 0.8


class Controller:
    """A subclass defines `decide`, and `begin_envs` or `begin` if it has gains to compute or memory to clear.

    `model` is "nominal", "true" (an oracle that reads the plant's at each reset) or a Model. `filtered` puts
    a Kalman filter in front: by default, when the env has sensor noise or does not show every rate.
    `adaptation` is the time in seconds in which the estimate of a steady load settles; with `math.inf` it stays zero.
    """

    batched = True
    """Tells `evaluate` that one controller can serve a batch."""

    def __init__(
        self, env: Any, model: Model | str = "nominal", filtered: bool | None = None, adaptation: float = ADAPTATION
    ) -> None:
        self._connection = connection = Connection(env, model)
        self.env, self.count, self.dt = connection.env, connection.count, connection.env.dt
        self.model = connection.model
        self._observer = Observer(connection, filtered, adaptation)
        self.filter: ExtendedKalmanFilter | None = None
        """The one in front, from the first decision that needs it."""
        self._episode_watch = EpisodeWatch(self.env)
        restarts_whole_batch = type(self).begin is not Controller.begin or type(self).reset is not Controller.reset
        self._cohorts = Cohorts() if restarts_whole_batch else None
        self.reset()

    @property
    def task(self) -> Task:
        return self._connection.task

    def reset(self) -> None:
        """Take the next observation as the first of every env's episode. The env's own resets need no such call."""
        self._episode_watch.reset()

    def mark_restarts(self, restarted: Flags) -> None:
        """Say for which envs (envs,) the next observation is an episode's first, when it is not from `env`."""
        self._episode_watch.tell(restarted)

    def __call__(self, observation: Any) -> NDArray[np.float32]:
        """The action (m,) for one env's observation, or (envs, m) for a batch's."""
        observer = self._observer
        rows, restarted = observer.sensors.rows(observation), self._episode_watch.restarted()
        situation = observer.situation(rows, restarted)
        if restarted.any():
            self._restart_envs(situation, restarted)
        if self._cohorts:
            efforts = self._cohorts.answers(lambda member: member.decide(Situation(*map(np.copy, situation))))
        else:
            efforts = self.decide(situation)
        actions = observer.send(efforts)
        return actions if observer.sensors.is_batch(observation) else actions[0]

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        """Called before the first decision of the envs with these numbers, with `model` up to date.

        `situation` has a row for every env. The others are in mid-episode, and their memory must be left alone.
        """

    def begin(self, situation: Situation) -> None:
        """As `begin_envs`, but it may clear every env's memory: envs that begin at another time get a copy of self."""

    def decide(self, situation: Situation) -> Floats:
        """Efforts (envs, m) in SI units. They may exceed their limits."""
        raise NotImplementedError(f"{type(self).__name__} must define decide")

    def _restart_envs(self, situation: Situation, restarted: Flags) -> None:
        connection, starter, model = self._connection, self, self._connection.model
        self.filter = self._observer.filter
        if self._cohorts:
            shared = (self.env, self.task, model.equations, self.model, self.filter, connection, self._observer)
            starter, model = self._cohorts.start(self, restarted, shared), connection.chosen_model()
            if not self._episode_watch.was_reset:
                starter.reset()
        starter.model = model
        starter.begin_envs(situation, np.flatnonzero(restarted))
        starter.begin(situation)
        self._episode_watch.acknowledge()
