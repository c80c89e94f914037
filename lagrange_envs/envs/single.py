"""One environment."""

from typing import Any

import gymnasium
import numpy as np

from lagrange_envs.envs.base import Simulated, info_of_env
from lagrange_envs.envs.layouts import Status
from lagrange_envs.system import System


class LagrangeEnv(Simulated, gymnasium.Env):
    """A mechanism with exact dynamics, and a task for it. `gym.make(id, **options)` builds one.

    By default an action is each driven joint's effort as a fraction of its limit, clipped to [−1, 1]. The
    observation is float32: sliding positions, each angle's cosine and sine, the rates, then any goal's
    features, labelled by `observation_names`. The reward is in [0, 1]. An episode terminates when the task's
    limits are passed and is truncated after `duration`; on its last step `info["is_success"]` says whether
    it was solved. `lagrange-envs describe ID` lists a system's tasks and parameters, and docs/options.md
    the options.
    """

    def __init__(self, system: System | str, **options: Any) -> None:
        self.observation_space, self.action_space = self._build(system, 1, False, options)
        self._size = self.simulation.observation_shape[1]
        self._reward, self._flag = np.empty(1), np.empty(1, bool)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`options` may give the starting `state` (2n,) and a fixed `goal` (2,)."""
        rows = self.simulation.reset(None if seed is None else [seed], options, self._entropy)
        super().reset(seed=None if seed is None else int(seed))
        return self._observation(rows[0]), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation = np.empty(self._size, np.float32)
        status = self.simulation.step(action, observation, self._reward, self._flag, self._flag)
        if self._plain and not status:
            return observation, self._reward.item(), False, False, {}
        info = info_of_env(self._finish_step(self._reward)[0], 0) if self.simulation.recorded else {}
        if status:
            info["is_success"] = self.simulation.verdicts.item()
        terminated, truncated = bool(status & Status.TERMINATED), bool(status & Status.TRUNCATED)
        return self._observation(observation), self._reward.item(), terminated, truncated, info

    def render(self) -> Any:
        frames = self._camera.render()
        return frames and frames[0]

    def close(self) -> None:
        self._camera.close()

    def _observation(self, row: Any) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._cut(row) if self._slices else self._camera.observations()[0]
