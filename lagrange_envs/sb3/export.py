"""Turns a trained model into a policy file that runs without torch."""

from os import PathLike
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import CombinedExtractor, FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from lagrange_envs.control.policies.network import ACTIVATIONS, Network, interface_of, single_spaces
from lagrange_envs.control.unwrapping import unwrapped_env as native
from lagrange_envs.envs.base import Simulated
from lagrange_envs.errors import check_choice

UNBOUNDED = np.finfo(np.float32).max


def export_policy(model: BaseAlgorithm, path: str | PathLike[str]) -> None:
    """Write a new file for `make_controller("ppo", env, policy=path)`, which gives the deterministic actions.

    `model` has an MLP policy of PPO, A2C, SAC, TD3 or DQN, and is attached to its env, from which the file takes
    the meaning of observations and actions, and any `VecNormalize` statistics.
    """
    env = _bare_env(model)
    arrays = _standardisation(env.observation_names, model.get_vec_normalize_env())
    modules = _actor(model.policy)
    layers = [type(module).__name__ for module in modules]
    for index, module in enumerate(modules):
        if type(module) is nn.Linear:
            weight, bias = (tensor.numpy(force=True) for tensor in (module.weight, module.bias))
            arrays |= {f"weight_{index}": weight.T, f"bias_{index}": bias}
        elif repr(module) != repr(getattr(nn, check_choice("layer", layers[index], ACTIVATIONS))()):
            raise ValueError(f"Only an activation with default settings can be exported, not {module}.")
    if isinstance(space := model.action_space, spaces.Box):
        arrays |= {"low": space.low, "high": space.high}
        if model.policy.squash_output:  # one more layer takes tanh's [−1, 1] to the action space
            arrays[f"weight_{len(layers)}"] = np.diag((space.high - space.low) / 2)
            arrays[f"bias_{len(layers)}"] = (space.high + space.low) / 2
            layers.append("Linear")
    Network(interface_of(env), layers, arrays).save(path)


def _bare_env(model: BaseAlgorithm) -> Simulated:
    venv = model.get_env()
    if venv is None:
        raise ValueError("The model has no env: load it with env=, wrapped in its VecNormalize if it had one.")
    env = native(venv.get_attr("unwrapped", 0)[0])
    if env.options.observation == "pixels":
        raise ValueError("A model of pixels cannot be exported, only one of features.")
    if (model.observation_space, model.action_space) != single_spaces(env):
        raise ValueError("A wrapper changes this model's observations or actions, so it cannot be exported.")
    return env


def _actor(policy: Any) -> list[nn.Module]:
    """The modules, in order, that lead from a flat observation to the deterministic action."""
    if isinstance(policy, ActorCriticPolicy):
        extractor = policy.pi_features_extractor
        modules = [*policy.mlp_extractor.policy_net, policy.action_net, *[nn.Tanh()] * policy.squash_output]
    elif isinstance(policy, SACPolicy):
        extractor = policy.actor.features_extractor
        modules = [*policy.actor.latent_pi, policy.actor.mu, nn.Tanh()]
    elif isinstance(policy, TD3Policy):
        extractor, modules = policy.actor.features_extractor, list(policy.actor.mu)
    elif isinstance(policy, DQNPolicy):
        extractor, modules = policy.q_net.features_extractor, list(policy.q_net.q_net)
    else:
        raise ValueError(f"A {type(policy).__name__} cannot be exported: use PPO, A2C, SAC, TD3 or DQN.")
    if not type(policy).__module__.startswith("stable_baselines3."):
        raise ValueError(f"A {type(policy).__name__} cannot be exported, as it may compute more than its layers.")
    if type(extractor) not in (FlattenExtractor, CombinedExtractor):
        raise ValueError(f"A policy with a {type(extractor).__name__} cannot be exported.")
    return modules


def _standardisation(names: Any, normalizer: VecNormalize | None) -> dict[str, np.ndarray]:
    """For each component of the observation, with a Dict's groups side by side."""
    statistics: Any = normalizer.obs_rms if normalizer and normalizer.norm_obs else {}
    if not isinstance(names, dict):
        names, statistics = {None: names}, {None: statistics} if statistics else {}
    groups = []
    for key, labels in names.items():
        row: tuple[Any, ...] = 0.0, 1.0, UNBOUNDED
        if normalizer and key in statistics:
            row = (
                statistics[key].mean,
                np.sqrt(statistics[key].var + normalizer.epsilon),
                min(normalizer.clip_obs, float(UNBOUNDED)),
            )
        groups.append([np.broadcast_to(entry, len(labels)) for entry in row])
    return dict(zip(("mean", "deviation", "clip"), np.hstack(groups), strict=True))
