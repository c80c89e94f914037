"""Turns a recipe's plain values into the keywords of stable-baselines3, checked against its signatures."""

import functools
import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.noise import ActionNoise, NormalActionNoise, OrnsteinUhlenbeckActionNoise
from stable_baselines3.common.vec_env import VecNormalize

from lagrange_envs.control.policies.network import ACTIVATIONS
from lagrange_envs.errors import check_choice, check_integer, check_mapping, check_number
from training.agent import check_flag, whole

ALGORITHMS: dict[str, type[BaseAlgorithm]] = {"ppo": PPO, "sac": SAC, "dqn": DQN, "a2c": A2C, "td3": TD3}
CLASSES: dict[str, Mapping[str, type]] = {
    "activation_fn": {name: getattr(torch.nn, name) for name in ACTIVATIONS},
    "replay_buffer_class": {"HerReplayBuffer": HerReplayBuffer},
}
"""The keys whose values name a class."""
SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf")
FRACTIONS = ("gamma", "gae_lambda", "tau", "exploration_fraction", "exploration_initial_eps", "exploration_final_eps")
LEAST = {"gradient_steps": -1, "sde_sample_freq": -1, "learning_starts": 0, "verbose": 0, "n_sampled_goal": 0}
"""Other counts start at 1."""
NOT_PLAIN = ("seed", "action_noise", "rollout_buffer_class", "features_extractor_class", "optimizer_class")
REAL = ("max_grad_norm", "log_std_init", "weight_decay", "momentum")
"""Not counts, although their defaults may be whole."""
NOISES = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}
NOISE_DEFAULTS = {"noise_type": "normal", "noise_std": 0.1}
NOISY = ("sac", "td3")
"""The algorithms that take those keys of RL Zoo's."""


def algorithm_keywords(algo: str, policy: str, hyperparameters: Mapping[str, Any]) -> dict[str, Any]:
    """All but the action noise, which needs the env."""
    kind = ALGORITHMS[algo]
    policy_class = kind.policy_aliases[check_choice("policy", policy, kind.policy_aliases)]
    given = {name: value for name, value in hyperparameters.items() if name not in NOISE_DEFAULTS}
    keywords: dict[str, Any] = {"device": "cpu"} | _keywords("the recipe", given, kind)
    for name, owner in (
        ("policy_kwargs", policy_class),
        ("replay_buffer_kwargs", keywords.get("replay_buffer_class", ReplayBuffer)),
    ):
        if name in keywords:
            keywords[name] = _keywords(name, keywords[name], owner)
    policy_keywords = keywords.get("policy_kwargs", {})
    if isinstance(policy_keywords.get("net_arch"), dict):  # SB3 would ignore the other critic's key
        check_mapping("net_arch", policy_keywords["net_arch"], ("pi", "vf" if algo in ("ppo", "a2c") else "qf"))
    if "optimizer_kwargs" in policy_keywords:
        policy_keywords |= _optimizer(algo, keywords, policy_keywords["optimizer_kwargs"])
    return keywords


def with_noise_defaults(algo: str, hyperparameters: Mapping[str, Any]) -> dict[str, Any]:
    """Noise is on if either key asks for it, and for TD3, whose deterministic policy would not explore."""
    if algo != "td3" and not NOISE_DEFAULTS.keys() & hyperparameters.keys():
        return dict(hyperparameters)
    result = NOISE_DEFAULTS | dict(hyperparameters)
    check_choice("noise_type", result["noise_type"], NOISES)
    check_number("noise_std", result["noise_std"])
    return result


def action_noise(hyperparameters: Mapping[str, Any], shape: Any) -> ActionNoise | None:
    """On actions of this shape, scaled to [−1, 1]."""
    if deviation := hyperparameters.get("noise_std"):
        return NOISES[hyperparameters["noise_type"]](np.zeros(shape), np.full(shape, deviation))
    return None


def normalizer_keywords(normalize: Any, gamma: float) -> dict[str, Any]:
    """From `true` or a table. As in RL Zoo, returns are discounted as the algorithm discounts them."""
    return {"gamma": gamma} | ({} if normalize is True else _keywords("normalize", normalize, VecNormalize))


def parameters_of(owner: Any) -> dict[str, inspect.Parameter]:
    """The optional parameters of a class that a recipe can set."""
    return {
        name: parameter
        for name, parameter in inspect.signature(owner).parameters.items()
        if parameter.default is not parameter.empty and not name.startswith("_") and name not in NOT_PLAIN
    }


def _keywords(what: str, table: Any, owner: Any) -> dict[str, Any]:
    parameters = parameters_of(owner)
    given = check_mapping(what, table, parameters)
    return {name: _value(name, value, parameters[name].default) for name, value in given.items()}


def _optimizer(algo: str, keywords: Mapping[str, Any], table: Any) -> dict[str, Any]:
    """The policy's keywords for a table of `optimizer_kwargs`."""
    if algo != "a2c" or not keywords.get("use_rms_prop", True):
        return {"optimizer_kwargs": _keywords("optimizer_kwargs", table, torch.optim.Adam)}
    given = _keywords("optimizer_kwargs", table, torch.optim.RMSprop)
    if "eps" in given and "rms_prop_eps" in keywords:
        raise ValueError("rms_prop_eps and optimizer_kwargs.eps are one setting: give only one.")
    # A2C replaces the table with its own unless it is given the class too.
    eps = keywords.get("rms_prop_eps", parameters_of(A2C)["rms_prop_eps"].default)
    return {"optimizer_class": torch.optim.RMSprop, "optimizer_kwargs": {"eps": eps} | given}


def _value(name: str, value: Any, default: Any) -> Any:
    if name in CLASSES:
        return CLASSES[name][check_choice(name, value, CLASSES[name])]
    if name in SCHEDULES:
        return _schedule(name, value)
    if name == "net_arch":
        return _widths(value)
    if name == "train_freq" and isinstance(value, list):
        return tuple(value)
    if isinstance(default, bool):
        return check_flag(name, value)
    if name in FRACTIONS:
        return check_number(name, value, 0, 1)
    if isinstance(default, int) and name not in REAL:
        return check_integer(name, whole(value), LEAST.get(name, 1), 10**12)
    if isinstance(default, int | float):
        return check_number(name, value, -math.inf if name == "log_std_init" else 0)
    return value


def _widths(value: Any) -> Any:
    """The layers of every network, or a table of them for the actor ("pi") and the critic ("vf" or "qf")."""
    if isinstance(value, dict):
        return {key: _widths(widths) for key, widths in check_mapping("net_arch", value, ("pi", "vf", "qf")).items()}
    if not isinstance(value, list):
        raise ValueError(f"net_arch must be a list of layer widths, such as [64, 64], not {value!r}.")
    return [check_integer("A width in net_arch", width, 1, 2**16) for width in value]


def _schedule(name: str, value: Any) -> Any:
    """A constant, or for "lin_3e-4" a straight fall from that number to 0 at `n_timesteps`."""
    if not isinstance(value, str):
        return check_number(name, value)
    try:
        start = float(value.removeprefix("lin_")) if value.startswith("lin_") else math.nan
        return functools.partial(np.interp, xp=(0, 1), fp=(0, check_number(name, start)))
    except ValueError:
        raise ValueError(f'{name} must be a number, or a falling one such as "lin_3e-4"; not {value!r}.') from None
