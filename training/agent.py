"""Builds a recipe's envs and model, and loads a saved one."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from lagrange_envs.evaluation.runs import MODEL, NORMALIZER
from lagrange_envs.sb3 import VecStagger, make_vec_env
from training.hyperparameters import ALGORITHMS, action_noise, algorithm_keywords, normalizer_keywords, parameters_of
from training.recipe import Recipe

REPLAY_BUFFER = "replay_buffer.pkl"
VALIDATION_SEED, SEED_SPACING = 2**39, 2**40
"""Env seeds. Validation counts from the first. Each run counts its steps from its own multiple of the second, and
they are too few to reach `evaluate`'s test seeds, which lie just below a multiple."""


def tune_torch() -> None:
    """With networks this small, a second thread and checks on distributions only cost time."""
    torch.set_num_threads(1)
    torch.distributions.Distribution.set_default_validate_args(False)


def training_envs(recipe: Recipe, make: Callable[..., VecEnv] = make_vec_env) -> VecEnv:
    venv = make(recipe.env, recipe.n_envs, None, **recipe.env_kwargs)
    return VecStagger(venv) if recipe.stagger else venv


def new_model(recipe: Recipe, venv: VecEnv) -> BaseAlgorithm:
    kind: Any = ALGORITHMS[recipe.algo]
    keywords = algorithm_keywords(recipe.algo, recipe.policy, recipe.hyperparameters)
    if noise := action_noise(recipe.hyperparameters, venv.action_space.shape):
        keywords["action_noise"] = noise
    if recipe.normalize is not False:
        gamma = keywords.get("gamma", parameters_of(kind)["gamma"].default)
        venv = VecNormalize(venv, **normalizer_keywords(recipe.normalize, gamma))
    try:
        return _prepared(kind(recipe.policy, venv, seed=recipe.seed, **keywords), recipe)
    except (AssertionError, TypeError, RuntimeError) as error:
        raise ValueError(f"{kind.__name__} refuses these settings: {error}") from None


def actions_of(model: BaseAlgorithm, observations: Any) -> np.ndarray:
    """The deterministic actions for an env's own observations."""
    normalizer = model.get_vec_normalize_env()
    scaled = normalizer.normalize_obs(observations) if normalizer else observations
    return model.predict(scaled, deterministic=True)[0]


def save_model(model: BaseAlgorithm, folder: Path) -> None:
    model.save(folder / MODEL)
    if normalizer := model.get_vec_normalize_env():
        normalizer.save(str(folder / NORMALIZER))
    if isinstance(model, OffPolicyAlgorithm):
        model.save_replay_buffer(folder / REPLAY_BUFFER)


def load_model(recipe: Recipe, venv: VecEnv, folder: Path) -> BaseAlgorithm:
    """With its replay buffer, if the folder still has one."""
    if recipe.normalize is not False:
        venv = VecNormalize.load(str(folder / NORMALIZER), venv)
    replaced = {}
    if len(venv.observation_space.shape or ()) != 3:  # 0.1.0 saved finite bounds; an image's axes are SB3's own
        replaced["observation_space"] = venv.observation_space
    model = ALGORITHMS[recipe.algo].load(folder / MODEL, venv, recipe.hyperparameters.get("device", "cpu"), replaced)
    if isinstance(model, OffPolicyAlgorithm) and (folder / REPLAY_BUFFER).exists():
        model.load_replay_buffer(folder / REPLAY_BUFFER)
    return _prepared(model, recipe)


def _prepared(model: BaseAlgorithm, recipe: Recipe) -> BaseAlgorithm:
    """Seeded so that no two runs, nor two parts of a resumed one, play the same episodes."""
    assert model.env is not None
    model.set_random_seed((recipe.seed + model.num_timesteps) % 2**32)
    model.env.seed((recipe.seed + 1) * SEED_SPACING + model.num_timesteps)
    if not model.verbose and not model.tensorboard_log:
        model.set_logger(Logger(None, []))  # or SB3 leaves an empty folder among the temporary files
    return model
