"""Spreads a VecEnv's episodes evenly in time."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import (
    VecEnv,
    VecEnvIndices,
    VecEnvObs,
    VecEnvStepReturn,
    VecEnvWrapper,
)


class VecStagger(VecEnv):
    """For training: truncates the first episode of env i of n at (i + 1)/n of its length.

    Episodes of one length otherwise run in step for ever, so that a short rollout shows the learner only
    one phase of the task, and it forgets the others. Put this directly on the `VecEnv`, under other wrappers.

    It is no `VecEnvWrapper`, because `EvalCallback` demands a partner for each of those in the env that it evaluates.
    """

    def __init__(self, venv: VecEnv) -> None:
        if isinstance(venv, VecEnvWrapper):
            raise ValueError(f"VecStagger resets envs, so it must be under {type(venv).__name__}, not over it.")
        self.venv = venv
        super().__init__(venv.num_envs, venv.observation_space, venv.action_space)
        self.metadata = venv.metadata
        (options,) = venv.get_attr("options", 0)
        length = min(options.steps_in(options.duration), options.max_episode_steps or np.inf)
        self._cuts = np.ceil(length * np.arange(1, self.num_envs + 1) / self.num_envs)
        self._steps = 0

    def reset(self) -> VecEnvObs:
        self._steps = 0
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        observations: Any
        observations, rewards, dones, infos = self.venv.step_wait()
        self._steps += 1
        if self._steps < self._cuts[-1] and (envs := np.flatnonzero((self._cuts == self._steps) & ~dones)).size:
            for env, (first, _) in zip(envs, self.venv.env_method("reset", indices=envs.tolist()), strict=True):
                last = _exchange(observations, env, first)
                infos[env] |= {"TimeLimit.truncated": True, "terminal_observation": last, "is_success": False}
            dones[envs] = True
        return observations, rewards, dones, infos

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # copy and pickle look these up before there is a `venv`
            raise AttributeError(name)
        return getattr(self.venv, name)

    @property
    def unwrapped(self) -> VecEnv:
        return self.venv.unwrapped

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(actions)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        return self.venv.seed(seed)

    def set_options(self, options: list[dict] | dict | None = None) -> None:
        self.venv.set_options(options)

    def close(self) -> None:
        self.venv.close()

    def get_images(self) -> Sequence[np.ndarray | None]:
        return self.venv.get_images()

    def has_attr(self, attr_name: str) -> bool:
        return self.venv.has_attr(attr_name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return self.venv.get_attr(attr_name, indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self.venv.set_attr(attr_name, value, indices)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        return self.venv.env_method(method_name, *arguments, indices=indices, **keywords)

    def env_is_wrapped(self, wrapper_class: type[gymnasium.Wrapper], indices: VecEnvIndices = None) -> list[bool]:
        return self.venv.env_is_wrapped(wrapper_class, indices)


def _exchange(observations: Any, env: np.integer, new: Any) -> Any:
    """Replace one env's observation, and return what it was."""
    if isinstance(observations, dict):
        return {key: _exchange(rows, env, new[key]) for key, rows in observations.items()}
    old, observations[env] = observations[env].copy(), new
    return old
