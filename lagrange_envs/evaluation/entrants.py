"""Turns whatever a user evaluates into a factory of controllers."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from lagrange_envs.control import make_controller
from lagrange_envs.control.policies.network import single_spaces, upgraded_space
from lagrange_envs.evaluation.normalization import statistics_of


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
        policy, statistics = getattr(controller, "policy", controller), statistics_of(controller, normalization)
        return Entrant(type(controller).__name__, functools.partial(Predictor, policy, statistics), True)
    if normalization is not None:
        raise ValueError("normalization is for SB3 models only.")
    if isinstance(controller, str):
        return Entrant(controller, functools.partial(make_controller, controller, **keywords), True)
    if not callable(controller) or (hasattr(controller, "reset") and not isinstance(controller, type)):
        raise ValueError(
            "controller must be a name, an SB3 model or its .zip, or a factory that builds a controller from an env, "
            f"such as `lambda env: MyController(env)`; not {controller!r:.60}."
        )
    name = getattr(controller, "__name__", type(controller).__name__)
    return Entrant(name, functools.partial(controller, **keywords))


class Predictor:
    """An SB3 policy's deterministic actions, on observations scaled by its `VecNormalize`, if it has one."""

    def __init__(self, policy: Any, statistics: Any, env: Any) -> None:
        self.policy, self.statistics = policy, statistics
        observation_space, action_space = single_spaces(env)
        _check_space("observation_space", policy.observation_space, observation_space)
        _check_space("action_space", policy.action_space, action_space)
        if not _fits(getattr(statistics, "observation_space", observation_space), observation_space):
            raise ValueError("The VecNormalize statistics are of other observations than the model's.")
        self.reset()

    def reset(self) -> None:
        self._memory = None  # a recurrent policy's, with a row for each env

    def __call__(self, observation: Any) -> Any:
        if self.statistics is not None:
            observation = self.statistics.normalize_obs(observation)
        action, self._memory = self.policy.predict(observation, state=self._memory, deterministic=True)
        return action


def _fits(trained: Any, given: Any) -> bool:
    if len(given.shape or ()) == 3:  # SB3 trains on images with their channels first, and transposes them itself
        return sorted(trained.shape or ()) == sorted(given.shape)
    return upgraded_space(trained) == upgraded_space(given)


def _check_space(name: str, trained: Any, given: Any) -> None:
    if not _fits(trained, given):
        raise ValueError(
            f"The model's {name} is {trained}, but the env's is {given}. Pass the options that it was trained with."
        )
