"""Measures a step's error under random actions, and rewrites that table of docs/model.md.

`python -m benchmarks.accuracy`
"""

from pathlib import Path

import gymnasium as gym
import numpy as np
from tabulate import tabulate
from tqdm import tqdm

from benchmarks.scipy_reference import exact_step
from docs.sections import replace_section
from lagrange_envs import make_model

CART, ARM, EXCAVATOR, MINI = "CartPendulum-v0", "RPRArm-v0", "Excavator-v0", "MiniExcavator-v0"
CASES = {
    "cart": (CART, {}),
    "arm": (ARM, {}),
    "arm, friction of 3% of each effort limit": (
        ARM,
        {"base_friction": 1.2, "slide_friction": 1.2, "wrist_friction": 0.09},
    ),
    "excavator": (EXCAVATOR, {}),
    "excavator, without soil": (EXCAVATOR, {"bucket_width": 0}),
    "mini-excavator": (MINI, {}),
    "mini-excavator, without soil": (MINI, {"bucket_width": 0}),
}
CONVERGED = 1000
"""Substeps."""


def random_steps(id, params, episodes, length, seed=0):
    """States, efforts and next states, from the task's starts, with each random action held for 1 to 10 steps."""
    random, model = np.random.default_rng(seed), make_model(id, params)
    envs = gym.make_vec(id, episodes)
    envs.reset(seed=seed)
    drawn = random.uniform(-1, 1, (episodes, length, len(model.effort_limits))) * model.effort_limits
    efforts = np.array([each.repeat(random.integers(1, 11, length), axis=0)[:length] for each in drawn])
    states = model.rollout(envs.unwrapped.state, efforts)
    return [np.concatenate(each) for each in (states[:, :-1], efforts, states[:, 1:])]


def rate_errors(first, second):
    return np.abs(first - second)[..., first.shape[-1] // 2 :].max(axis=-1)


def hard_steps(id, states, reached, count):
    """Some in which a joint meets a stop, and as many in which one leaves a stop."""
    limits = make_model(id).joint_limits
    before, after = ((each[:, : len(limits), None] == limits).any(axis=-1) for each in (states, reached))
    kinds = (np.flatnonzero(flags.any(axis=1)) for flags in (after & ~before, before & ~after))
    return np.concatenate([found[:: len(found) // count][:count] for found in kinds])


def row(name, id, params):
    states, efforts, reached = random_steps(id, params, 200, 250, seed=1)
    converged = make_model(id, params, substeps=CONVERGED).step(states, efforts)
    model, gap = make_model(id, params), ""
    if id in (ARM, EXCAVATOR) and not model.friction.any():
        chosen = hard_steps(id, states, converged, 100)
        exact = np.array([exact_step(model, states[index], efforts[index]) for index in chosen])
        gap = f"{rate_errors(converged[chosen], exact).max():.0e}"
    errors = np.quantile(rate_errors(reached, converged), [0.5, 0.99, 0.999, 1])
    return [name, model.substeps, *(f"{error:.1e}" for error in errors), gap]


if __name__ == "__main__":
    headers = ("system", "`substeps`", "median", "99th percentile", "99.9th", "worst", "reference against SciPy")
    text = tabulate(
        [row(name, *case) for name, case in tqdm(CASES.items(), disable=None)], headers, "github", disable_numparse=True
    )
    print(text)
    replace_section(Path(__file__).parents[1] / "docs/model.md", "accuracy", text)
