"""The training loop: learn, validate, save."""

import pickle
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from tqdm import tqdm

from lagrange_envs.evaluation.episodes import make_env
from lagrange_envs.evaluation.runs import evaluation_options
from lagrange_envs.specs import find_spec
from lagrange_envs.terminal import show
from training.agent import VALIDATION_SEED, Agent, agent_class
from training.folder import REPORT, RunFolder, Score
from training.recipe import Recipe


class Run:
    """Validates and saves between updates, every `eval_freq` steps, until `n_timesteps` or `stop_at`."""

    def __init__(self, recipe: Recipe, agent: Agent, folder: RunFolder, history: list[Score], began: Any) -> None:
        """`began` is what the clocks read before the agent was built."""
        self._building = _clocks() - began
        self.recipe, self.agent, self.folder, self.history = recipe, agent, folder, history
        spec, options = find_spec(recipe.env), evaluation_options(recipe.env_kwargs)
        make_env(spec, options)  # refuses now what the test would refuse after training
        self._validation = gymnasium.make_vec(spec, recipe.eval_episodes, **options)

    @classmethod
    def start(cls, recipe: Recipe, path: Path, **keywords: Any) -> "Run":
        """The folder is made only once the settings have proved usable. Keywords go to the agent."""
        kind, began = agent_class(recipe.algo), _clocks()
        run = cls(recipe, kind(recipe, **keywords), RunFolder(path), [], began)
        run.folder.create(recipe, run.agent)
        return run

    @classmethod
    def resume(cls, path: Path) -> "Run":
        folder = RunFolder(path)
        recipe, began = folder.recipe(), _clocks()
        if (path / REPORT).exists():
            raise ValueError(f"The run in {path} has finished.")
        try:
            history = folder.history()
            agent = agent_class(recipe.algo)(recipe, folder.checkpoint(history[-1]) if history else None)
        except (ValueError, TypeError, EOFError, pickle.UnpicklingError) as error:
            raise ValueError(f"Cannot resume {path}, whose latest checkpoint may be damaged: {error}") from None
        return cls(recipe, agent, folder, history, began)

    def train(self) -> None:
        total, done = self.recipe.n_timesteps, self.agent.steps
        with tqdm(total=total, initial=done, unit="step", unit_scale=True, disable=None) as self._bar:
            self._clocks = _clocks() - self._building
            if not self.history:
                self._record()
            if done < total:
                self.agent.learn(self._on_step, self._on_update)
                if not self._is_solved() and self.agent.steps > self.history[-1].steps:
                    self._record()

    def _on_update(self) -> None:
        period = self.recipe.eval_freq
        if self.agent.steps // period > self.history[-1].steps // period:
            self._record()

    def _on_step(self) -> bool:
        self._bar.update(min(self.agent.steps, self.recipe.n_timesteps) - self._bar.n)
        return not self._is_solved()

    def _is_solved(self) -> bool:
        return self.recipe.stop_at is not None and self.history[-1].solved >= self.recipe.stop_at

    def _record(self) -> None:
        seconds = _clocks() - self._clocks + (self.history[-1][1:3] if self.history else 0)
        wall, cpu = seconds.round(2).tolist()
        score = Score(self.agent.steps, wall, cpu, *self._validate())
        self.history.append(score)
        self.folder.save(self.agent, self.history)
        with self._bar.external_write_mode():
            show(score)
        self._clocks = _clocks()

    def _validate(self) -> tuple[float, float]:
        """The share solved and the mean return of the same episodes each time, one in each env."""
        envs = self._validation
        observations, _ = envs.reset(seed=VALIDATION_SEED)
        running, solved, returns = np.ones(envs.num_envs, bool), 0, 0.0
        while running.any():
            observations, rewards, terminated, truncated, info = envs.step(self.agent.actions(observations))
            solved += np.sum(running & info.get("is_success", False))
            returns += rewards[running].sum()
            running &= ~(terminated | truncated)
        return float(solved / envs.num_envs), float(returns / envs.num_envs)


def _clocks() -> np.ndarray:
    return np.array([time.perf_counter(), time.process_time()])
