"""What an id was registered with beside its system: options, a time limit and wrappers."""

import dataclasses

from gymnasium.envs.registration import EnvSpec

from lagrange_envs.registry import VECTOR_ENTRY_POINT, registered_spec


def find_spec(id: str) -> EnvSpec:
    """For `gym.make`, and for `gym.make_vec`, where it gives a native batch if it has no wrappers."""
    return dataclasses.replace(registered_spec(id), vector_entry_point=VECTOR_ENTRY_POINT)


def wrapper_names(spec: EnvSpec) -> str:
    return ", ".join(wrapper.name for wrapper in spec.additional_wrappers)
