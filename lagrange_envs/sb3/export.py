"""Turns a trained model into a policy file that runs without torch."""

import math
import warnings
from os import PathLike
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from lagrange_envs.control.policies.network import (
    ACTIVATIONS,
    FLOAT32_MAX,
    Network,
    interface_of,
    single_spaces,
    upgraded_space,
)
from lagrange_envs.control.unwrapping import unwrapped_env
from lagrange_envs.envs.base import Simulated
from lagrange_envs.errors import check_choice
from lagrange_envs.evaluation.normalization import has_lost_statistics


def export_policy(model: BaseAlgorithm, path: str | PathLike[str]) -> None:
    """Write a new file for `make_controller("ppo", env, policy=path)`, which gives the deterministic actions.

    `model` has an MLP policy of PPO, A2C, TRPO, SAC, TQC, TD3, DDPG or DQN. It is attached to its env, from which
    the file takes the meaning of observations and actions, and any `VecNormalize` statistics.
    """
    env = _bare_env(model)
    if has_lost_statistics(model, env):  # no refusal, as it may have scaled rewards alone
        warnings.warn(
            "The model was trained under VecNormalize, but its env has none. If that scaled its observations, the "
            "exported policy is wrong: load the model with its env wrapped in the saved VecNormalize.",
            stacklevel=2,
        )
    arrays = _standardisation(env.observation_names, model.get_vec_normalize_env())
    modules, reach = _actor(model.policy)
    layers = [type(module).__name__ for module in modules]
    for index, module in enumerate(modules):
        if type(module) is nn.Linear:
            weight, bias = (tensor.numpy(force=True) for tensor in (module.weight, module.bias))
            arrays |= {f"weight_{index}": weight.T, f"bias_{index}": bias}
        elif repr(module) != repr(getattr(nn, check_choice("layer", layers[index], ACTIVATIONS))()):
            raise ValueError(f"Only an activation with default settings can be exported, not {module}.")
    if isinstance(space := model.action_space, spaces.Box):
        middle, half = (space.high + space.low) / 2, (space.high - space.low) / 2
        arrays |= {"low": space.low + (1 - reach) * half, "high": space.high - (1 - reach) * half}
        if model.policy.squash_output:  # one more layer takes tanh's [−1, 1] to the action space
            arrays |= {f"weight_{len(layers)}": np.diag(half), f"bias_{len(layers)}": middle}
            layers.append("Linear")
    Network(interface_of(env), layers, arrays).save(path)


def _bare_env(model: BaseAlgorithm) -> Simulated:
    venv = model.get_env()
    if venv is None:
        raise ValueError("The model has no env: load it with env=, wrapped in its VecNormalize if it had one.")
    env = unwrapped_env(venv.get_attr("unwrapped", 0)[0])
    if env.options.observation == "pixels":
        raise ValueError("A model of pixels cannot be exported, only one of features.")
    if (upgraded_space(model.observation_space), model.action_space) != single_spaces(env):
        raise ValueError("A wrapper changes this model's observations or actions, so it cannot be exported.")
    return env


def _actor(policy: Any) -> tuple[list[nn.Module], float]:
    """The modules that lead from a flat observation to the action, and the share of its range that they reach."""
    reach = 1.0
    # Not by isinstance, as a subclass may compute more than its layers.
    match type(policy).__module__:
        case "stable_baselines3.common.policies":
            extractor, modules = policy.pi_features_extractor, [*policy.mlp_extractor.policy_net, policy.action_net]
            if policy.squash_output:
                modules.append(nn.Tanh())
        case "stable_baselines3.sac.policies" | "sb3_contrib.tqc.policies":
            mean = policy.actor.mu
            if isinstance(mean, nn.Sequential):  # gSDE clips the mean before tanh, which is to clip the action after
                mean, reach = mean[0], math.tanh(policy.actor.clip_mean)
            extractor, modules = policy.actor.features_extractor, [*policy.actor.latent_pi, mean, nn.Tanh()]
        case "stable_baselines3.td3.policies":
            extractor, modules = policy.actor.features_extractor, list(policy.actor.mu)
        case "stable_baselines3.dqn.policies":
            extractor, modules = policy.q_net.features_extractor, list(policy.q_net.q_net)
        case _:
            raise ValueError(
                f"A {type(policy).__name__} cannot be exported, "
                "only the MLP policies of PPO, A2C, TRPO, SAC, TQC, TD3, DDPG and DQN."
            )
    if type(extractor) not in (FlattenExtractor, CombinedExtractor):
        raise ValueError(f"A policy with a {type(extractor).__name__} cannot be exported.")
    return modules, reach


def _standardisation(names: Any, normalizer: VecNormalize | None) -> dict[str, np.ndarray]:
    """For each component of the observation, with a Dict's groups side by side."""
    statistics: Any = normalizer.obs_rms if normalizer and normalizer.norm_obs else {}
    if not isinstance(names, dict):
        names, statistics = {None: names}, {None: statistics} if statistics else {}
    groups = []
    for key, labels in names.items():
        row: tuple[Any, ...] = 0.0, 1.0, FLOAT32_MAX
        if normalizer and key in statistics:
            row = (
                statistics[key].mean,
                np.sqrt(statistics[key].var + normalizer.epsilon),
                min(normalizer.clip_obs, float(FLOAT32_MAX)),
            )
        groups.append([np.broadcast_to(entry, len(labels)) for entry in row])
    return dict(zip(("mean", "deviation", "clip"), np.hstack(groups), strict=True))
