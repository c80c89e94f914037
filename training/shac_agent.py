"""Runs `Shac` from a recipe: checks its settings, saves it, and turns it into a policy file."""

import dataclasses
import math
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from gymnasium import spaces

from lagrange_envs.control.policies.network import FLOAT32_MAX, Network, interface_of
from lagrange_envs.episode.options import MAX_ENVS, OPTION_NAMES
from lagrange_envs.errors import SimulationError, check_choice, check_integer, check_mapping, check_number
from lagrange_envs.evaluation.runs import POLICY
from lagrange_envs.interop.functional import make_functional
from training.agent import training_seed, whole
from training.imitation import demonstrations, imitate
from training.recipe import Recipe
from training.shac import CRITIC_BATCHES, LEAST_VARIANCE, Settings, Shac

LEARNER = "learner.npz"
DEFAULTS = Settings()._asdict() | {"train_kwargs": {}, "imitation_steps": 0}
SB3_ONLY = ("policy", "normalize", "curriculum_steps")
NOT_FOR_TRAINING = ("render_mode", "autoreset_mode")
MOST_WINDOW, MOST_WIDTH, STEPS_AT_A_TIME = 2**22, 4096, 2**17
"""The last keeps a long run open to Ctrl-C."""
CACHE, CACHE_BYTES = Path(__file__).with_name("__pycache__") / "xla", 2**28


class ShacAgent:
    packages: tuple[str, ...] = ("jax", "optax")

    def __init__(self, recipe: Recipe, checkpoint: Path | None = None) -> None:
        _tune_jax()
        settings = dict(recipe.hyperparameters)
        options = {name: value for name, value in recipe.env_kwargs.items() if name not in NOT_FOR_TRAINING}
        options |= settings.pop("train_kwargs")
        imitation_steps = settings.pop("imitation_steps")
        own = {"extra_info": ["margin"], "precision": "float32"}
        env = make_functional(recipe.env, recipe.n_envs, "jax", **options | own)
        if not all(isinstance(space, spaces.Box) for space in (env.single_observation_space, env.single_action_space)):
            raise ValueError("shac needs observations that are one vector, and actions that are not discrete.")
        if settings["objective"] == "reward" and env.options.reward == "sparse":
            raise ValueError('A sparse reward has no gradient: set objective = "cost".')
        self._recipe, self._env, self._window = recipe, env, recipe.n_envs * settings["horizon"]
        self._shac = Shac(env, Settings(**settings), math.ceil(recipe.n_timesteps / self._window))
        self._learner = self._shac.new_learner(recipe.seed)
        if checkpoint:
            self._load(checkpoint / LEARNER)
        elif imitation_steps:
            shown = demonstrations(recipe.env, options, imitation_steps, training_seed(recipe, 0) - MAX_ENVS)
            self._learner = imitate(self._shac, self._learner, *shown)
        self._network: Network | None = None

    @staticmethod
    def own_keys(algo: str) -> list[str]:
        return list(DEFAULTS)

    @staticmethod
    def checked(recipe: Recipe) -> Recipe:
        for name in SB3_ONLY:
            if getattr(recipe, name) != getattr(Recipe, name):
                raise ValueError(f"{name} is for the algorithms of stable-baselines3, not for shac.")
        given: dict[str, Any] = DEFAULTS | recipe.hyperparameters
        given["horizon"] = check_integer(
            "horizon", whole(given["horizon"]), CRITIC_BATCHES, MOST_WINDOW // recipe.n_envs
        )
        for name, high in {
            "learning_rate": 1,
            "gamma": 0.9999,
            "td_lambda": 1,
            "cost_power": 2,
            "limit_penalty": 1e9,
        }.items():
            check_number(name, given[name], 0, high)
        for name in ("net_arch", "critic_arch"):
            if not isinstance(given[name], list | tuple):
                raise ValueError(f"{name} must be a list of layer widths, such as [64, 64], not {given[name]!r}.")
            given[name] = [check_integer(f"A width in {name}", width, 1, MOST_WIDTH) for width in given[name]]
        given["imitation_steps"] = check_integer("imitation_steps", whole(given["imitation_steps"]), 0, 10**7)
        check_choice("objective", given["objective"], ("cost", "reward"))
        same_meaning = ("task", "scenario", "observation", "history", "action", "action_levels", "dt")
        check_mapping(
            "train_kwargs", given["train_kwargs"], [name for name in OPTION_NAMES if name not in same_meaning]
        )
        return dataclasses.replace(recipe, hyperparameters=given)

    @property
    def steps(self) -> int:
        return int(self._learner.updates) * self._window

    def learn(self, on_step: Callable[[], bool], on_update: Callable[[], None]) -> None:
        recipe, shac, learn = self._recipe, self._shac, jax.jit(self._shac.learn)
        episodes = shac.new_episodes(training_seed(recipe, self.steps), recipe.stagger)
        while self.steps < recipe.n_timesteps and on_step():
            until = min((self.steps // recipe.eval_freq + 1) * recipe.eval_freq, recipe.n_timesteps)
            updates = math.ceil(min(until - self.steps, STEPS_AT_A_TIME) / self._window)
            self._learner, episodes = learn(self._learner, episodes, np.int32(updates))
            self._network = None
            if not np.isfinite(np.asarray(self._learner.variance)).all():
                raise SimulationError(f"Training diverged before step {self.steps:,}: lower learning_rate, or dt.")
            on_update()

    def actions(self, observations: Any) -> Any:
        return self._policy()(observations)

    def describe(self) -> dict[str, Any]:
        params = dict(self._env.nominal_model.params)
        return {"hyperparameters": self._recipe.hyperparameters, "options": vars(self._env.options), "params": params}

    def save(self, folder: Path) -> None:
        np.savez(folder / LEARNER, *jax.tree.leaves(self._learner))
        self.export(folder / POLICY)

    def products(self) -> list[str]:
        return [POLICY]

    def export(self, path: Path) -> None:
        self._policy().save(path)

    def _load(self, path: Path) -> None:
        blank, tree = jax.tree.flatten(self._learner)
        try:
            with np.load(path) as archive:
                stored = list(archive.values())
        except zipfile.BadZipFile as error:
            raise ValueError(f"{path.name}: {error}") from None
        if [(each.shape, each.dtype) for each in stored] != [(each.shape, each.dtype) for each in blank]:
            raise ValueError(f"its {LEARNER} does not fit the recipe.")
        self._learner = jax.tree.unflatten(tree, stored)

    def _policy(self) -> Network:
        """What `Shac.act` computes, on NumPy."""
        if self._network is None:
            learner, shac = jax.device_get(self._learner), self._shac
            arrays = {"mean": learner.mean, "deviation": np.sqrt(learner.variance + LEAST_VARIANCE)}
            arrays |= {"clip": np.full_like(learner.mean, FLOAT32_MAX), "low": shac.low, "high": shac.high}
            for index, (weights, bias) in enumerate([*learner.actor, (np.diag(shac.reach), shac.middle)]):
                arrays |= {f"weight_{2 * index}": weights, f"bias_{2 * index}": bias}
            layers = ["Linear", "SiLU"] * (len(learner.actor) - 1) + ["Linear", "Tanh", "Linear"]
            self._network = Network(interface_of(self._env), layers, arrays)
        return self._network


def _tune_jax() -> None:
    """Networks this small are quickest on the CPU, and compiling them would take longer than training them."""
    jax.config.update("jax_default_device", "cpu")
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", str(CACHE))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
