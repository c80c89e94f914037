"""Runs an algorithm of stable-baselines3 from a recipe."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from lagrange_envs.evaluation.runs import MODEL, NORMALIZER, REPLAY_BUFFER
from lagrange_envs.sb3 import VecStagger, export_policy, make_vec_env
from training.agent import training_seed
from training.curriculum import Curriculum
from training.hyperparameters import (
    ALGORITHMS,
    NOISE_DEFAULTS,
    NOISY,
    action_noise,
    algorithm_keywords,
    normalizer_keywords,
    parameters_of,
    with_noise_defaults,
)
from training.recipe import Recipe


class SB3Agent(BaseCallback):
    packages: tuple[str, ...] = ("stable-baselines3", "torch")

    def __init__(self, recipe: Recipe, checkpoint: Path | None = None, venv: VecEnv | None = None) -> None:
        super().__init__()
        tune_torch()
        self._recipe, venv = recipe, venv or training_envs(recipe)
        self.model = load_model(recipe, venv, checkpoint) if checkpoint else new_model(recipe, venv)
        self._curriculum = Curriculum(self.model, recipe.curriculum_steps) if recipe.curriculum_steps else None

    @staticmethod
    def own_keys(algo: str) -> list[str]:
        return [*parameters_of(ALGORITHMS[algo]), *(NOISE_DEFAULTS if algo in NOISY else ())]

    @staticmethod
    def checked(recipe: Recipe) -> Recipe:
        given, observation = (
            with_noise_defaults(recipe.algo, recipe.hyperparameters),
            recipe.env_kwargs.get("observation"),
        )
        if recipe.curriculum_steps and not (recipe.env_kwargs.get("randomize") or "scenario" in recipe.env_kwargs):
            raise ValueError("curriculum_steps widens the ranges of env_kwargs.randomize, but there are none.")
        if "replay_buffer_class" in given and observation != "goal_dict":
            raise ValueError('HerReplayBuffer needs the env option observation = "goal_dict".')
        has_buffer = "buffer_size" in parameters_of(ALGORITHMS[recipe.algo])
        if has_buffer and recipe.normalize is not False and observation == "pixels":
            raise ValueError("SB3's replay buffers cannot store pixels under VecNormalize: set normalize = false.")
        algorithm_keywords(recipe.algo, recipe.policy, given)
        return dataclasses.replace(recipe, hyperparameters=given)

    @property
    def steps(self) -> int:
        return self.model.num_timesteps

    def learn(self, on_step: Callable[[], bool], on_update: Callable[[], None]) -> None:
        self._after_step, self._after_update = on_step, on_update
        if self._on_step():
            left = self._recipe.n_timesteps - self.steps
            self.model.learn(left, self, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]

    def _on_rollout_start(self) -> None:
        self._after_update()

    def _on_step(self) -> bool:
        if self._curriculum:
            self._curriculum.update()
        return self._after_step()

    def actions(self, observations: Any) -> np.ndarray:
        normalizer = self.model.get_vec_normalize_env()
        scaled = normalizer.normalize_obs(observations) if normalizer else observations
        return self.model.predict(scaled, deterministic=True)[0]

    def describe(self) -> dict[str, Any]:
        model = self.model
        assert model.env is not None
        defaults = {name: parameter.default for name, parameter in parameters_of(type(model)).items()}
        return {
            "hyperparameters": defaults | {"device": str(model.device)} | self._recipe.hyperparameters,
            "options": vars(model.env.get_attr("options", 0)[0]),
            "params": dict(model.env.get_attr("nominal_model", 0)[0].params),
        }

    def save(self, folder: Path) -> None:
        self.model.save(folder / MODEL)
        if normalizer := self.model.get_vec_normalize_env():
            normalizer.save(str(folder / NORMALIZER))
        if isinstance(self.model, OffPolicyAlgorithm):
            self.model.save_replay_buffer(folder / REPLAY_BUFFER)

    def products(self) -> list[str]:
        return [MODEL] if self._recipe.normalize is False else [MODEL, NORMALIZER]

    def export(self, path: Path) -> None:
        export_policy(self.model, path)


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
    assert model.env is not None
    model.set_random_seed((recipe.seed + model.num_timesteps) % 2**32)
    model.env.seed(training_seed(recipe, model.num_timesteps))
    if not model.verbose and not model.tensorboard_log:
        model.set_logger(Logger(None, []))  # or SB3 leaves an empty folder among the temporary files
    return model
