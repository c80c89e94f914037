"""Measures float32 against float64, and rewrites that table of docs/model.md: `python -m benchmarks.precision`."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tabulate import tabulate

from docs.sections import replace_section
from lagrange_envs import evaluate

SYSTEMS = {"cart": "CartPendulum-v0", "arm": "RPRArm-v0", "excavator": "Excavator-v0"}
COUNT, STEPS, HOLD = 4096, 100, 5
HEADERS = ("system", "median", "99th percentile", "99.9th", "worst", "`ppo` solves", "its return changes by")


def step_errors(id: str) -> Any:
    """For each step under random actions, the largest error of a rate, against float64 from the same state."""
    envs: Any = gym.make_vec(id, COUNT, precision="float32", extra_info=["effort"])
    envs.reset(seed=0)
    envs.action_space.seed(0)
    model, errors = envs.model, []
    # A joint on its stop in float32 is on it in float64 too.
    low, high = model.joint_limits.T
    size = len(low)
    for step in range(STEPS):
        if step % HOLD == 0:
            action = envs.action_space.sample()
        before = envs.state
        q = before[:, :size]
        q[:] = np.where(q == np.float32(low), low, np.where(q == np.float32(high), high, q))
        info = envs.step(action)[4]
        errors.append(np.abs(envs.state - model.step(before, info["effort"]))[info["_effort"], size:].max(axis=1))
    return np.concatenate(errors)


def row(name: str, id: str) -> list[str]:
    errors = np.quantile(step_errors(id), [0.5, 0.99, 0.999, 1])
    double, single = (
        evaluate(id, "ppo", 200, precision=each, progress=False).summary for each in ("float64", "float32")
    )
    solved = f"{single['solved'].value:.1%} ({double['solved'].value:.1%} in float64)"
    change = single["return"].value / double["return"].value - 1  # type: ignore[operator]
    return [name, *(f"{error:.0e}" for error in errors), solved, f"{change:+.3%}"]


if __name__ == "__main__":
    text = tabulate([row(*pair) for pair in SYSTEMS.items()], HEADERS, "github", disable_numparse=True)
    print(text)
    replace_section(Path(__file__).parents[1] / "docs/model.md", "precision", text)
