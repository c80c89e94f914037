"""A batch of environments, stepped by one compiled call."""

from collections.abc import Mapping
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from lagrange_envs.envs.base import Simulated
from lagrange_envs.envs.options import MAX_ENVS
from lagrange_envs.errors import check_integer
from lagrange_envs.system import System

Flags = NDArray[np.bool_]


class LagrangeVectorEnv(Simulated, VectorEnv):
    """`num_envs` of `LagrangeEnv`, with the results of a `SyncVectorEnv` of them. `gym.make_vec` builds one.

    Beside a single env's options it takes `autoreset_mode`, `threads` and `max_episode_steps`, and each of
    `params` may have one number for each env.
    """

    def __init__(self, system: System | str, num_envs: int = 1, **options: Any) -> None:
        self.num_envs = check_integer("num_envs", num_envs, 1, MAX_ENVS)
        self.single_observation_space, self.single_action_space = self._build(system, self.num_envs, True, options)
        chosen = self.options
        self.metadata["autoreset_mode"] = self.autoreset_mode = chosen.autoreset_mode
        self._plain &= self.autoreset_mode == AutoresetMode.NEXT_STEP
        self._manual = self.autoreset_mode == AutoresetMode.DISABLED
        # As under Gymnasium's TimeLimit, an episode that max_episode_steps cuts short gets no verdict.
        self._cut_short = (chosen.max_episode_steps or np.inf) < chosen.steps_in(chosen.duration)

    # The batched spaces would take a third of a batch's memory, and most programs never look at them.
    @cached_property
    def observation_space(self) -> Space:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @cached_property
    def action_space(self) -> Space:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Env i takes `seed` + i, or its entry in a list. `options` may give `state`, `goal` and `reset_mask`."""
        rows = self.simulation.reset(seed, options, self._entropy)
        if isinstance(seed, Integral):
            super().reset(seed=int(seed))
        if self.render_mode == "human":
            self.render()
        return self._observations(rows), {}

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        simulation, count = self.simulation, self.num_envs
        if self._manual and simulation.started and (waiting := simulation.read("ended")).any():
            raise ResetNeeded(f"Env {waiting.argmax()} has ended and autoreset is disabled: reset it with reset_mask.")
        rows, rewards = np.empty(simulation.observation_shape, np.float32), np.empty(count)
        terminated, truncated = np.empty(count, bool), np.empty(count, bool)
        some_ended = simulation.step(actions, rows, rewards, terminated, truncated)
        info = self._verdicts(terminated, truncated) if some_ended else {}
        if self._plain:
            return rows, rewards, terminated, truncated, info

        extras, stepped = self._finish_step(rewards) if simulation.recorded else ({}, terminated)
        if some_ended and self.autoreset_mode == AutoresetMode.SAME_STEP:
            ended = terminated | truncated
            final = np.empty(count, object)
            final[ended] = np.fromiter(self.final_observations(ended), np.object_)
            info = {"final_obs": final, "_final_obs": ended, "final_info": _masked(extras, ended) | info}
            info["_final_info"], stepped = ended.copy(), ~ended
        if self.render_mode == "human":
            self.render()
        return self._observations(rows), rewards, terminated, truncated, _masked(extras, stepped) | info

    def final_observations(self, ended: Flags) -> Any:
        """In same-step mode, the last observation of each episode that the latest step ended."""
        if not self._slices:
            return self._camera.final_observations(ended)
        rows = self.simulation.final_observations[ended]
        return rows if None in self._slices else map(self._cut, rows)

    def render(self) -> Any:
        """A frame for each env. In human mode, the window shows the first."""
        return self._camera.render()

    def close_extras(self, **keywords: Any) -> None:
        if hasattr(self, "_camera"):  # Gymnasium also closes an env whose construction failed
            self._camera.close()

    def _verdicts(self, terminated: Flags, truncated: Flags) -> dict[str, Any]:
        if self._cut_short and not terminated.any():
            return {}
        judged = terminated.copy() if self._cut_short else terminated | truncated
        return {"is_success": self.simulation.verdicts & judged, "_is_success": judged}


def _masked(info: Mapping[str, Any], present: Flags) -> dict[str, Any]:
    """Rows for each env, in Gymnasium's form: zero where absent, and beside each key its mask."""
    result: dict[str, Any] = {}
    if info and present.any():
        for name, rows in info.items():
            if isinstance(rows, dict):
                result[name] = _masked(rows, present)
            else:
                result[name] = rows.copy()
                result[name][~present] = 0
            result[f"_{name}"] = present.copy()
    return result
