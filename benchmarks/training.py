"""What the env costs stable-baselines3: PPO's time to solve beside DummyVecEnv.

python -m benchmarks.training [--recipe NAME]
"""

import argparse
import contextlib
import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn
from tabulate import tabulate

from lagrange_envs.sb3 import make_vec_env
from training.recipe import load_recipe, recipe_names
from training.run import Run
from training.sb3_agent import training_envs

SOLVED = 0.95


def dummy_vec_env(id: str, n_envs: int, seed: int | None, **options: Any) -> VecEnv:
    venv = DummyVecEnv([lambda: gymnasium.make(id, **options)] * n_envs)
    venv.seed(seed)
    return venv


MAKERS: dict[str, Callable[..., VecEnv]] = {"make_vec_env": make_vec_env, "DummyVecEnv": dummy_vec_env}


class Stopwatch(VecEnvWrapper):
    """Adds up the wall time and the CPU time of the steps and resets beneath it."""

    seconds = cpu_seconds = 0.0

    def reset(self) -> VecEnvObs:
        return self._timed(self.venv.reset)

    def step_wait(self) -> VecEnvStepReturn:
        return self._timed(self.venv.step_wait)

    def _timed(self, call: Callable[[], Any]) -> Any:
        wall, cpu = time.perf_counter(), time.process_time()
        result = call()
        self.cpu_seconds += time.process_time() - cpu
        self.seconds += time.perf_counter() - wall
        return result


def time_to_solve(name: str, maker: str) -> tuple[str, ...]:
    """Both VecEnvs give the same numbers, so the two runs learn alike and stop at the same step."""
    recipe = load_recipe(name, {"stop_at": SOLVED})
    venv = training_envs(recipe, MAKERS[maker])
    venv.reset()
    venv.step(np.array([venv.action_space.sample()] * venv.num_envs))  # compiles
    watch = Stopwatch(venv)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        run = Run.start(recipe, Path(folder), venv=watch)
        run.train()
    last = run.history[-1]
    times = f"{last.seconds:.1f} ({last.cpu_seconds:.1f})"
    shares = f"{watch.seconds / last.seconds:.1%} ({watch.cpu_seconds / last.cpu_seconds:.1%})"
    return name, maker, f"{last.steps:,}", f"{last.solved:.1%}", times, shares


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--recipe", action="append", choices=recipe_names(), help="default: PPO's three")
    names = parser.parse_args().recipe or ["ppo-swingup", "ppo-reach", "ppo-dig"]
    rows = [time_to_solve(name, maker) for name in names for maker in MAKERS]
    print(tabulate(rows, ("recipe", "VecEnv", "steps", "solved", "wall s (CPU s)", "env's share (of CPU)"), "github"))


if __name__ == "__main__":
    main()
