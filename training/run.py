"""The training loop: learn, validate, save."""

import pickle
import time
from pathlib import Path

import gymnasium
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv
from tqdm import tqdm

from lagrange_envs.evaluation.episodes import make_env
from lagrange_envs.evaluation.runs import evaluation_options
from lagrange_envs.specs import find_spec
from lagrange_envs.terminal import show
from training.agent import VALIDATION_SEED, actions_of, load_model, new_model, training_envs
from training.curriculum import Curriculum
from training.folder import REPORT, RunFolder, Score
from training.recipe import Recipe


class Run(BaseCallback):
    """Validates and saves between updates, every `eval_freq` steps, until `n_timesteps` or `stop_at`."""

    def __init__(self, recipe: Recipe, model: BaseAlgorithm, folder: RunFolder, history: list[Score]) -> None:
        super().__init__()
        self.recipe, self.model, self.folder, self.history = recipe, model, folder, history
        spec, options = find_spec(recipe.env), evaluation_options(recipe.env_kwargs)
        make_env(spec, options)  # refuses now what the test would refuse after training
        self._validation = gymnasium.make_vec(spec, recipe.eval_episodes, **options)
        self._curriculum = Curriculum(model, recipe.curriculum_steps) if recipe.curriculum_steps else None

    @classmethod
    def start(cls, recipe: Recipe, path: Path, venv: VecEnv | None = None) -> "Run":
        """The folder is made only once the settings have proved usable."""
        run = cls(recipe, new_model(recipe, venv or training_envs(recipe)), RunFolder(path), [])
        run.folder.create(recipe, run.model)
        return run

    @classmethod
    def resume(cls, path: Path) -> "Run":
        folder = RunFolder(path)
        recipe = folder.recipe()
        if (path / REPORT).exists():
            raise ValueError(f"The run in {path} has finished.")
        venv = training_envs(recipe)
        try:
            history = folder.history()
            model = load_model(recipe, venv, folder.checkpoint(history[-1])) if history else new_model(recipe, venv)
        except (ValueError, TypeError, EOFError, pickle.UnpicklingError) as error:
            raise ValueError(f"The latest checkpoint in {path} is damaged: {error}") from None
        return cls(recipe, model, folder, history)

    def train(self) -> None:
        total, done = self.recipe.n_timesteps, self.model.num_timesteps
        with tqdm(total=total, initial=done, unit="step", unit_scale=True, disable=None) as self._bar:
            self._clocks = _clocks()
            if not self.history:
                self._record()
            if done < total and self._on_step():
                self.model.learn(total - done, self, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
                if not self._is_solved():
                    self._record()

    def _on_rollout_start(self) -> None:
        period = self.recipe.eval_freq
        if self.model.num_timesteps // period > self.history[-1].steps // period:
            self._record()

    def _on_step(self) -> bool:
        self._bar.update(min(self.model.num_timesteps, self.recipe.n_timesteps) - self._bar.n)
        if self._curriculum:
            self._curriculum.update()
        return not self._is_solved()

    def _is_solved(self) -> bool:
        return self.recipe.stop_at is not None and self.history[-1].solved >= self.recipe.stop_at

    def _record(self) -> None:
        seconds = _clocks() - self._clocks + (self.history[-1][1:3] if self.history else 0)
        wall, cpu = seconds.round(2).tolist()
        score = Score(self.model.num_timesteps, wall, cpu, *self._validate())
        self.history.append(score)
        self.folder.save(self.model, self.history)
        with self._bar.external_write_mode():
            show(score)
        self._clocks = _clocks()

    def _validate(self) -> tuple[float, float]:
        """The share solved and the mean return of the same episodes each time, one in each env."""
        envs = self._validation
        observations, _ = envs.reset(seed=VALIDATION_SEED)
        running, solved, returns = np.ones(envs.num_envs, bool), 0, 0.0
        while running.any():
            observations, rewards, terminated, truncated, info = envs.step(actions_of(self.model, observations))
            solved += np.sum(running & info.get("is_success", False))
            returns += rewards[running].sum()
            running &= ~(terminated | truncated)
        return float(solved / envs.num_envs), float(returns / envs.num_envs)


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])
