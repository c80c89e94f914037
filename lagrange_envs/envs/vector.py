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
from lagrange_envs.episode.options import MAX_ENVS
from lagrange_envs.errors import check_integer
from lagrange_envs.runtime.env_kernels import Status
from lagrange_envs.runtime.simulation import FLOAT32
from lagrange_envs.system import System

Flags = NDArray[np.bool_]
BOOL = np.dtype(bool)
ENDED, DUE = int(Status.ENDED), int(Status.DUE)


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
        self._is_plain &= self.autoreset_mode == AutoresetMode.NEXT_STEP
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
        mask = None if options is None else options.get("reset_mask")
        present = np.ones(self.num_envs, bool) if mask is None else np.asarray(mask)
        return self._observations(rows), _masked(self._extras(), present)

    def step(self, actions: Any) -> tuple[Any, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        simulation, count = self.simulation, self.num_envs
        if self._manual and simulation.started and (waiting := self._read("ended")).any():
            raise ResetNeeded(f"Env {waiting.argmax()} has ended and autoreset is disabled: reset it with reset_mask.")
        rows, rewards = np.empty(simulation.observation_shape, FLOAT32), np.empty(count)
        terminated, truncated = np.empty(count, BOOL), np.empty(count, BOOL)
        status = simulation.step(actions, rows, rewards, terminated, truncated)
        if self._is_plain and not status:
            return rows, rewards, terminated, truncated, {}
        info = self._verdicts(terminated, truncated) if status & ENDED else {}
        if callable(self.options.reward):
            has_skipped = status & DUE and self.autoreset_mode == AutoresetMode.NEXT_STEP
            self._apply_reward_function(rewards, np.flatnonzero(~simulation.due) if has_skipped else None)
        if status & DUE:
            if self.autoreset_mode == AutoresetMode.SAME_STEP:
                info = self._finals(info, rows)
            simulation.restart(simulation.due.nonzero()[0], rows)
        if self._is_plain:
            return rows, rewards, terminated, truncated, info
        if simulation.records:
            info |= _masked(self._extras(), np.ones(count, bool))
        return self._observations(rows), rewards, terminated, truncated, info

    def _finals(self, verdicts: dict[str, Any], rows: Any) -> dict[str, Any]:
        """The info on the envs that have ended, taken before they restart in the same step."""
        ended, final = self.simulation.due.copy(), np.empty(self.num_envs, object)
        envs = ended.nonzero()[0]
        last: Any = rows.take(envs, axis=0) if self._slices else self._camera.observations(envs)
        if self._slices and None not in self._slices:
            last = map(self._cut, last)
        final[envs] = np.fromiter(last, object, len(envs))
        info = verdicts | _masked(self._extras(), ended)
        return {"final_obs": final, "_final_obs": ended, "final_info": info, "_final_info": ended.copy()}

    def _observations(self, rows: NDArray[np.float32]) -> Any:
        if self.render_mode == "human":
            self.render()
        return self._cut(rows) if self._slices else self._camera.observations(range(self.num_envs))

    def render(self) -> Any:
        """A frame for each env. In human mode, the window shows the first."""
        return self._camera.render()

    def close_extras(self, **keywords: Any) -> None:
        if hasattr(self, "_camera"):  # Gymnasium also closes an env whose construction failed
            self._camera.close()

    def _verdicts(self, terminated: Flags, truncated: Flags) -> dict[str, Any]:
        if not self._cut_short:
            return {"is_success": self.simulation.solved.copy(), "_is_success": terminated | truncated}
        return {"is_success": np.zeros_like(terminated), "_is_success": terminated.copy()} if terminated.any() else {}


def _masked(info: Mapping[str, Any], present: Flags) -> dict[str, Any]:
    """Rows for each env, in Gymnasium's form: zero where absent, and beside each key its mask."""
    result: dict[str, Any] = {}
    if info and present.any():
        absent = np.flatnonzero(~present)
        for name, rows in info.items():
            if isinstance(rows, dict):
                result[name] = _masked(rows, present)
            else:
                result[name] = rows.copy()
                result[name][absent] = 0
            result[f"_{name}"] = present.copy()
    return result


def unmasked(info: Mapping[str, Any]) -> dict[str, Any]:
    """Without Gymnasium's masks."""
    return {
        name: unmasked(rows) if isinstance(rows, dict) else rows
        for name, rows in info.items()
        if not name.startswith("_")
    }
