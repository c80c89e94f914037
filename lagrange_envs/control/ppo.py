"""A trained policy as a controller. It needs NumPy alone."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from lagrange_envs.control.policies.network import Network, interface_of, single_spaces
from lagrange_envs.control.unwrapping import unwrapped_env
from lagrange_envs.errors import LARGEST, as_floats, check_choice, check_finite

SHIPPED = Path(__file__).with_name("policies")
VARIANTS = {"nominal": "", "randomized": "-randomized"}
"""Each kind of shipped policy, and what its file names end in."""


class Policy:
    """Gives the deterministic actions of a stable-baselines3 model, for one env or a batch.

    `policy` is "nominal" or "randomized", the shipped PPO policy for a default task trained without or with
    `randomize`, or the path of a file from `lagrange_envs.sb3.export_policy`. The env may differ from the
    one trained on in its parameters, rewards and disturbances, but not in what observations and actions mean.
    """

    batched = True

    def __init__(self, env: Any, policy: str | PathLike[str] = "nominal") -> None:
        bare = unwrapped_env(env)
        interface = interface_of(bare)
        self._network = Network.load(_find(policy, interface))
        for name, value in interface.items():
            if (trained := self._network.interface.get(name)) != value:
                raise ValueError(f"The policy was trained with {name} {trained!r}, but this env has {value!r}.")
        self._names, self._action_space = bare.observation_names, single_spaces(bare)[1]

    def reset(self) -> None:
        """Does nothing, as the policy has no memory."""

    def mark_restarts(self, restarted: NDArray[np.bool_]) -> None:
        """Does nothing either."""

    def __call__(self, observation: Any) -> NDArray[Any]:
        """From an observation (…, k), or a Dict of such, actions (…, m); or (…,) if they are discrete."""
        actions, space = self._network(_flat(observation, self._names)), self._action_space
        return actions.clip(space.low, space.high) if isinstance(space, spaces.Box) else actions


def _find(policy: Any, interface: Mapping[str, Any]) -> str | PathLike[str]:
    is_word = isinstance(policy, str) and policy.isidentifier()
    if isinstance(policy, str | PathLike) and not is_word:
        return policy
    ending = VARIANTS[check_choice("shipped policy", policy, VARIANTS)]
    path = SHIPPED / f"{interface['system']}-{interface['task']}{ending}.npz"
    if not path.exists():
        raise ValueError(
            f"No policy ships for {interface['task']!r} on {interface['system']}, only for the default task of "
            "each built-in system. Train one, and pass its exported file as policy=PATH."
        )
    return path


def _flat(observation: Any, names: Any, what: str = "The observation") -> NDArray[np.float64]:
    if isinstance(names, dict):
        if not isinstance(observation, Mapping) or observation.keys() != names.keys():
            raise ValueError(f"{what} must be a dict with the keys {', '.join(names)}.")
        return np.concatenate([_flat(observation[key], names[key], f"{what}'s {key!r}") for key in names], -1)
    array = as_floats(what, observation)
    if array.shape[-1:] != (len(names),):
        raise ValueError(f"{what} must have shape (…, {len(names)}), not {array.shape}.")
    return check_finite(what, array, LARGEST)
