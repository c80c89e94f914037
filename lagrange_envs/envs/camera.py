"""Draws a simulation's envs: for `render`, and as pixel observations."""

from __future__ import annotations

import functools
from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from lagrange_envs.envs.simulation import Simulation
from lagrange_envs.rendering.poses import pose_of
from lagrange_envs.rendering.scene import Pose

if TYPE_CHECKING:
    from lagrange_envs.rendering.painter import Painter
    from lagrange_envs.rendering.window import Window

Frames = NDArray[np.uint8]
PATH_POINTS = 120


@dataclass
class History:
    """What one env's frames remember of its episode."""

    episode: tuple[bytes, list[float]]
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

    def observations(self) -> Frames:
        """(envs, height, width, 3). They show the present alone, so that a restored snapshot replays."""
        simulation = self._simulation
        frames = np.empty((simulation.count, *simulation.options.render_size[::-1], 3), np.uint8)
        for env, frame in enumerate(frames):
            self._painter.draw(self._pose(env, with_history=False), frame)
        return frames

    def final_observations(self, ended: NDArray[np.bool_]) -> list[Frames]:
        """From the last step's records, since those envs have been reset."""
        simulation = self._simulation
        parts = [simulation.recorded[name] for name in ("params", "state", "effort", "goal")]
        rows = ([row[part] for part in parts] for row in simulation.extras[ended].tolist())
        return [
            self._painter.draw(self._still(values, state[: len(state) // 2], *rest)) for values, state, *rest in rows
        ]

    def close(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None

    def _pose(self, env: int, with_history: bool) -> Pose:
        simulation = self._simulation
        layout, stored = simulation.layouts.episode, simulation.episode.row(env)
        row: Any = stored.tolist()
        values = simulation.plant.row(env)[simulation.layouts.plant["params"]].tolist()
        steps, task = row[layout["steps"]], simulation.task
        is_fixed, *goal = row[layout["fixed_goal"]] or [False]
        if not is_fixed:
            goal = list(task.goal(row[layout["route"]], steps * simulation.options.dt, task.equations.Params(*values)))
        pose = self._still(values, row[layout["q"]], row[layout["effort"]], goal)
        if not with_history:
            return pose

        history, episode = self._histories.get(env), (stored[layout["key"] :].tobytes(), values)
        if history is None or history.episode != episode or steps < history.steps:
            path = None
            if task.goal_moves and not is_fixed:
                times = np.linspace(0, min(simulation.options.duration, task.duration), PATH_POINTS)
                path = np.stack(
                    np.broadcast_arrays(*task.goal(row[layout["route"]], times, task.equations.Params(*values))),
                    -1,
                )
            history = self._histories[env] = History(episode, path)
        if steps > history.steps:
            history.steps = steps
            history.trace.append(pose.tip)
        return pose._replace(path=history.path, trace=history.trace)

    def _still(self, values: list[float], q: list[float], effort: list[float], goal: list[float]) -> Pose:
        task = self._simulation.task
        pose = pose_of(task.equations, tuple(values), q, effort)
        return pose._replace(goal=(goal[0], goal[1]), tolerance=task.tolerance) if goal else pose
