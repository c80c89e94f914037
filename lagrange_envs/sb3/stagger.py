"""Spreads a VecEnv's episodes evenly in time."""

from typing import Any

import numpy as np
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvObs, VecEnvStepReturn, VecEnvWrapper


class VecStagger(VecEnvWrapper):
    """For training: truncates the first episode of env i of n at (i + 1)/n of its length.

    Episodes of one length otherwise run in step for ever, so that a short rollout shows the learner only
    one phase of the task, and it forgets the others. Put this directly on the `VecEnv`, under other wrappers.
    """

    def __init__(self, venv: VecEnv) -> None:
        if isinstance(venv, VecEnvWrapper):
            raise ValueError(f"VecStagger resets envs, so it must be under {type(venv).__name__}, not over it.")
        super().__init__(venv)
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
                infos[env] |= {"TimeLimit.truncated": True, "terminal_observation": last}
            dones[envs] = True
        return observations, rewards, dones, infos


def _exchange(observations: Any, env: np.integer, new: Any) -> Any:
    """Replace one env's observation, and return what it was."""
    if isinstance(observations, dict):
        return {key: _exchange(rows, env, new[key]) for key, rows in observations.items()}
    old, observations[env] = observations[env].copy(), new
    return old
