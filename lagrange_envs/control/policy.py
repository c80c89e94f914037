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
"""Each kind of shipped PPO policy, and what its file names end in."""


class Policy:
    """Gives a trained network's deterministic actions, for one env or a batch.

    By default it is the best that ships for the env's task and scenario. `policy` may be the path of a training run's
    policy.npz, or of a file from `lagrange_envs.sb3.export_policy`. The env may differ from the one trained on in its
    parameters, rewards and disturbances, but not in what observations and actions mean.
    """

    batched = True

    def __init__(self, env: Any, policy: str | PathLike[str] | None = None) -> None:
        bare = unwrapped_env(env)
        interface = interface_of(bare)
        is_word = isinstance(policy, str) and policy.isidentifier()
        is_path = isinstance(policy, str | PathLike) and not is_word
        self._network = Network.load(policy if is_path else self._shipped(policy, bare))  # type: ignore[arg-type]
        for name, value in interface.items():
            if (trained := self._network.interface.get(name)) != value:
                raise ValueError(
                    f"The policy was trained with {name} {trained!r:.300}, but this env has {value!r:.300}."
                )
        self._names, self._action_space = bare.observation_names, single_spaces(bare)[1]

    def reset(self) -> None:
        """Does nothing, as the policy has no memory."""

    def mark_restarts(self, restarted: NDArray[np.bool_]) -> None:
        """Does nothing either."""

    def __call__(self, observation: Any) -> NDArray[Any]:
        """From an observation (…, k), or a Dict of such, actions (…, m); or (…,) if they are discrete."""
        actions, space = self._network(_flat(observation, self._names)), self._action_space
        return actions.clip(space.low, space.high) if isinstance(space, spaces.Box) else actions

    def _shipped(self, choice: Any, env: Any) -> Path:
        if choice is not None:
            raise ValueError(f"policy must be the path of an .npz file, or None for the shipped one; not {choice!r}.")
        stem, interface = f"{env.system.name}-{env.options.task}", interface_of(env)
        # An env that spells out the realistic scenario's options has no name for them.
        names = [f"{stem}-{env.options.scenario}", stem, f"{stem}-realistic"]
        if paths := [path for name in names if (path := SHIPPED / "best" / f"{name}.npz").is_file()]:
            return next((path for path in paths if Network.load(path).interface == interface), paths[0])
        raise _none_ships(env, "the tasks of the built-in systems")


class PPO(Policy):
    """The shipped policies of stable-baselines3: "nominal" or "randomized", trained without or with `randomize`."""

    def __init__(self, env: Any, policy: str | PathLike[str] = "nominal") -> None:
        super().__init__(env, policy)

    def _shipped(self, choice: Any, env: Any) -> Path:
        ending = VARIANTS[check_choice("shipped policy", choice, VARIANTS)]
        path = SHIPPED / f"{env.system.name}-{env.options.task}{ending}.npz"
        if not path.is_file():
            raise _none_ships(env, "the default tasks of the cart, the arm and Excavator-v0")
        return path


def _none_ships(env: Any, served: str) -> ValueError:
    return ValueError(
        f"No policy ships for {env.options.task!r} on {env.system.name}, only for {served}. "
        "Train one, and pass its exported file as policy=PATH."
    )


def _flat(observation: Any, names: Any, what: str = "The observation") -> NDArray[np.float64]:
    if isinstance(names, dict):
        if not isinstance(observation, Mapping) or observation.keys() != names.keys():
            raise ValueError(f"{what} must be a dict with the keys {', '.join(names)}.")
        return np.concatenate([_flat(observation[key], names[key], f"{what}'s {key!r}") for key in names], -1)
    array = as_floats(what, observation)
    if array.shape[-1:] != (len(names),):
        raise ValueError(f"{what} must have shape (…, {len(names)}), not {array.shape}.")
    return check_finite(what, array, LARGEST)
