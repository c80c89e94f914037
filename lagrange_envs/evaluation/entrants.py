"""Turns whatever a user evaluates into a factory of controllers."""

import functools
import os
import pickle
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from lagrange_envs.control import make_controller


class Entrant(NamedTuple):
    name: str
    build: Callable[[Any], Any]
    """From an env to its controller."""
    batched: bool = False
    """Whether it is known to serve batches. Otherwise the controller's own `batched` says so."""


def as_entrant(controller: Any, keywords: Mapping[str, Any] | None, normalization: Any) -> Entrant:
    if not isinstance(keywords, Mapping | None):
        raise ValueError(f"controller_options must be a dict, not {keywords!r}.")
    keywords = keywords or {}
    if hasattr(controller, "predict") and hasattr(controller, "observation_space"):
        if keywords:
            raise ValueError("An SB3 model takes no controller_options.")
        # The policy alone travels to workers: the model holds its training env and buffers too.
        policy, statistics = getattr(controller, "policy", controller), _statistics(controller, normalization)
        return Entrant(type(controller).__name__, functools.partial(Predictor, policy, statistics), True)
    if normalization is not None:
        raise ValueError("normalization is for SB3 models only.")
    if isinstance(controller, str):
        return Entrant(controller, functools.partial(make_controller, controller, **keywords), True)
    if not callable(controller) or (hasattr(controller, "reset") and not isinstance(controller, type)):
        raise ValueError(
            "controller must be a name, an SB3 model, or a factory that builds a controller from an env, "
            f"such as `lambda env: MyController(env)`; not {controller!r:.60}."
        )
    name = getattr(controller, "__name__", type(controller).__name__)
    return Entrant(name, functools.partial(controller, **keywords))


class Predictor:
    """An SB3 policy's deterministic actions, on observations scaled by its `VecNormalize`, if it has one."""

    def __init__(self, policy: Any, statistics: Any, env: Any) -> None:
        self.policy, self.statistics = policy, statistics
        for name in ("observation_space", "action_space"):
            trained, given = getattr(policy, name), getattr(env, f"single_{name}", None) or getattr(env, name)
            # SB3 trains on images with their channels first, and transposes them itself.
            if trained != given and len(given.shape or ()) != 3:
                raise ValueError(
                    f"The model's {name} is {trained}, but the env's is {given}. "
                    "Pass the options that it was trained with."
                )

    def __call__(self, observation: Any) -> Any:
        if self.statistics is not None:
            observation = self.statistics.normalize_obs(observation)
        return self.policy.predict(observation, deterministic=True)[0]


def _statistics(model: Any, normalization: Any) -> Any:
    if normalization is None:
        return model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    if isinstance(normalization, str | os.PathLike):
        try:
            normalization = pickle.loads(Path(normalization).read_bytes())
        except (pickle.UnpicklingError, EOFError):
            raise ValueError(f"{normalization} is not a file that VecNormalize.save wrote.") from None
    if not hasattr(normalization, "normalize_obs"):
        raise ValueError(f"normalization must be a VecNormalize or its saved file, not {normalization!r:.60}.")
    return normalization
