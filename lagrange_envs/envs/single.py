"""One environment."""

from typing import Any

import gymnasium
import numpy as np

from lagrange_envs.envs.base import Simulated, info_of_env
from lagrange_envs.runtime.simulation import FLOAT32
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
        (self._size,) = self.simulation.observation_shape
        self._make_scratch()

    def _make_scratch(self) -> None:
        self._reward, self._terminated, self._truncated = np.empty(()), np.empty((), bool), np.empty((), bool)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._make_scratch()  # a copy's arrays may be read-only

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """`options` may give the starting `state` (2n,) and a fixed `goal` (2,)."""
        row = self.simulation.reset(None if seed is None else [seed], options, self._entropy)
        if seed is not None:
            super().reset(seed=int(seed))
        return self._observation(row), info_of_env(self._extras(), 0) if self.simulation.records else {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        row = np.empty(self._size, FLOAT32)
        has_ended = self.simulation.step(action, row, self._reward, self._terminated, self._truncated)
        if self._is_plain and not has_ended:
            return row, self._reward.item(), False, False, {}
        if callable(self.options.reward):
            self._apply_reward_function(self._reward[None], None)
        info = info_of_env(self._extras(), 0) if self.simulation.records else {}
        if has_ended:
            info["is_success"] = self.simulation.solved.item()
        return (
            self._observation(row),
            self._reward.item(),
            self._terminated.item(),
            self._truncated.item(),
            info,
        )

    def render(self) -> Any:
        frames = self._camera.render()
        return frames and frames[0]

    def close(self) -> None:
        self._camera.close()

    def _observation(self, row: Any) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._cut(row) if self._slices else self._camera.observations([0])[0]
