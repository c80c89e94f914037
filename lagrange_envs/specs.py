"""What an id was registered with beside its system: options, a time limit and wrappers."""

import dataclasses

import gymnasium
from gymnasium.envs.registration import EnvSpec

from lagrange_envs.registry import VECTOR_ENTRY_POINT, find_system


def find_spec(id: str) -> EnvSpec:
    """For `gym.make`, and for `gym.make_vec`, where it gives a native batch if it has no wrappers."""
    find_system(id)  # imports any module, and refuses an id that is not a Lagrange env's
    return dataclasses.replace(gymnasium.spec(id.rpartition(":")[2]), vector_entry_point=VECTOR_ENTRY_POINT)


def wrapper_names(spec: EnvSpec) -> str:
    return ", ".join(wrapper.name for wrapper in spec.additional_wrappers)
