"""Finds the env inside its wrappers."""

from typing import Any

from gymnasium.vector import VectorEnv

from lagrange_envs.envs.base import Simulated


def unwrapped_env(env: Any) -> Any:
    """The env inside any wrappers, which must have left its spaces as they were."""
    inner: Any = getattr(env, "unwrapped", None)
    if not isinstance(inner, Simulated):
        raise ValueError(f"This needs a lagrange_envs env from gym.make or gym.make_vec, not {env!r:.60}.")
    for space in ("observation_space", "action_space"):
        name = f"single_{space}" if isinstance(inner, VectorEnv) else space
        if getattr(env, name) != getattr(inner, name):
            raise ValueError(f"A wrapper has changed this env's {space}. Use the env inside the wrapper.")
    return inner
