"""Draws a simulation's envs: for `render`, and as pixel observations."""

from __future__ import annotations

import functools
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from lagrange_envs.episode.state import GOAL_FIELDS, goal_at
from lagrange_envs.rendering.poses import pose_of
from lagrange_envs.rendering.scene import Pose
from lagrange_envs.runtime.simulation import Simulation

if TYPE_CHECKING:
    from lagrange_envs.rendering.painter import Painter
    from lagrange_envs.rendering.window import Window

Frames = NDArray[np.uint8]
PATH_POINTS = 120


@dataclass
class History:
    """What one env's frames remember of its episode."""

    episode: tuple[Any, ...]
    """Its key, goal and parameters."""
    path: NDArray[np.float64] | None
    steps: float = -1
    trace: deque[tuple[float, float]] = field(default_factory=lambda: deque(maxlen=500))


class Camera:
    """Loads pygame only when first asked for a frame. Copies start without a window or a trace."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation = simulation
        self._histories: dict[int, History] = {}
        self._window: Window | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Camera, (self._simulation,)

    @functools.cached_property
    def _painter(self) -> Painter:
        from lagrange_envs.rendering.painter import Painter

        return Painter(self._simulation.system.scene(), self._simulation.options.render_size)

    def render(self) -> tuple[Frames, ...] | None:
        simulation, options = self._simulation, self._simulation.options
        if options.render_mode is None:
            gymnasium.logger.warn("render() draws nothing without a render_mode: make the env with one.")
            return None
        if not simulation.started:
            raise gymnasium.error.ResetNeeded("Call reset before render.")
        if options.render_mode == "rgb_array":
            return tuple([self._painter.draw(self._pose(env, with_history=True)) for env in range(simulation.count)])
        if self._window is None:
            from lagrange_envs.rendering.window import Window

            self._window = Window(simulation.system.name, options.render_size, 1 / options.dt)
        self._window.show(self._painter.draw(self._pose(0, with_history=True)))
        return None

    def observations(self, envs: Collection[int]) -> Frames:
        """(envs, height, width, 3). They show the present alone, so that a restored snapshot replays."""
        frames = np.empty((len(envs), *self._simulation.options.render_size[::-1], 3), np.uint8)
        for env, frame in zip(envs, frames, strict=True):
            self._painter.draw(self._pose(env, with_history=False), frame)
        return frames

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def _pose(self, env: int, with_history: bool) -> Pose:
        task, options, tables = self._simulation.task, self._simulation.options, self._simulation.tables
        episode, values = tables["episode"], tables["plant"].of_env("params", env)
        pose = pose_of(task.equations, tuple(values), episode.of_env("q", env), episode.of_env("effort", env))
        steps, course, aim = episode.of_env("steps", env), self._simulation.course, []
        if task.drawn_names:
            pose = pose._replace(drawn=dict(zip(task.drawn_names, episode.of_env("drawn", env), strict=True)))
        if task.route_size:
            aim = [task.equations.Params(*values), *(episode.of_env(name, env) for name in GOAL_FIELDS)]
            goal: Any = tuple(goal_at(steps * options.dt, course, *aim))
            pose = pose._replace(goal=goal, tolerance=task.tolerance)
        if not with_history:
            return pose

        history, identity = self._histories.get(env), (episode.of_env("key", env), values, aim)
        if history is None or history.episode != identity or steps < history.steps:
            path = None
            if task.goal_moves and not episode.of_env("has_fixed_goal", env):
                end = options.reference["times"][-1] if options.reference else task.duration
                times = np.linspace(0, min(options.duration, end), PATH_POINTS)
                path = np.stack(np.broadcast_arrays(*goal_at(times, course, *aim)), -1)
            history = self._histories[env] = History(identity, path)
        if steps > history.steps:
            history.steps = steps
            history.trace.append(pose.tip)
        return pose._replace(path=history.path, trace=history.trace)
