"""`evaluate` beside a plain loop over one batch, for a fast policy.

OMP_NUM_THREADS=1 python -m benchmarks.evaluation
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
from tabulate import tabulate

from docs.sections import replace_section
from lagrange_envs import evaluate
from lagrange_envs.control import make_controller

IDS, EPISODES, REPEATS = ("CartPendulum-v0", "RPRArm-v0", "Excavator-v0"), (1000, 4096, 20_000), 3


def plain_loop(id: str, episodes: int) -> None:
    envs: Any = gymnasium.make_vec(id, episodes)
    policy, (observations, _), returns = make_controller("ppo", envs), envs.reset(seed=0), 0.0
    for _ in range(int(envs.options.steps_in(envs.options.duration))):
        observations, rewards, *_ = envs.step(policy(observations))
        returns += rewards


def evaluated(id: str, episodes: int) -> None:
    evaluate(id, "ppo", episodes, progress=False)


def seconds(work: Callable[[str, int], None], id: str, episodes: int) -> float:
    began = time.perf_counter()
    work(id, episodes)
    return time.perf_counter() - began


def main() -> None:
    rows = []
    for id in IDS:
        for episodes in EPISODES:
            times = [[seconds(work, id, episodes) for work in (plain_loop, evaluated)] for _ in range(REPEATS)]
            loop, whole = map(min, zip(*times, strict=True))
            rows.append([id, episodes, loop, whole, whole / loop])
    table = tabulate(rows, ("system", "episodes", "plain loop (s)", "evaluate (s)", "ratio"), "github", floatfmt=".2f")
    replace_section(Path("docs/evaluation.md"), "speed", table)
    print(table)


if __name__ == "__main__":
    main()
