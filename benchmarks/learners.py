"""How soon SHAC and PPO solve each default task. Every run is a process of its own.

OMP_NUM_THREADS=1 taskset -c 0 python -m benchmarks.learners
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

from tabulate import tabulate

from docs.sections import replace_section
from lagrange_envs.evaluation import Report
from training.folder import REPORT, RunFolder, Score

TASKS, SEEDS, SOLVED = ("swingup", "reach", "dig"), range(101, 106), 0.99
"""No recipe was tuned on these seeds."""


class Result(NamedTuple):
    last: Score
    tested: float
    wall_seconds: float
    """Of the whole command, with its imports, validation and results."""


def run(recipe: str, seed: int, cache: str) -> Result:
    caches = {"NUMBA_CACHE_DIR": f"{cache}/numba", "JAX_COMPILATION_CACHE_DIR": f"{cache}/xla"}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "training", recipe, f"--seed={seed}", f"--set=stop_at={SOLVED}"]
        began = time.perf_counter()
        subprocess.run([*command, f"--out={folder}"], env=os.environ | caches, check=True, stdout=subprocess.DEVNULL)
        seconds, tested = time.perf_counter() - began, Report.load(Path(folder, REPORT)).summary["solved"].value
        return Result(RunFolder(Path(folder)).history()[-1], tested or 0.0, seconds)


def rows_of(task: str) -> list[list[str]]:
    rows, medians = [], []
    for recipe in (f"ppo-{task}", f"shac-{task}"):
        with tempfile.TemporaryDirectory() as cache:
            first, results = run(recipe, 0, cache), [run(recipe, seed, cache) for seed in SEEDS]
        medians.append(median(each.last.cpu_seconds for each in results))
        times = [
            f"{each.last.cpu_seconds:.2f}{'' if each.last.solved >= SOLVED else ' (unsolved)'}" for each in results
        ]
        figures = [f"{median(each.last.steps for each in results) / 1000:.0f}k", ", ".join(times)]
        figures += [f"{medians[0] / medians[-1]:.1f}", f"{min(each.tested for each in results):.1%}"]
        figures += [f"{median(each.wall_seconds for each in results):.0f}", f"{first.wall_seconds:.0f}"]
        rows.append([f"`{recipe}`", *figures])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--tasks", nargs="+", choices=TASKS, default=TASKS, help="all of them rewrite the manual's table"
    )
    tasks = parser.parse_args().tasks
    headers = ("recipe", "steps", "CPU seconds", "times as soon", "worst test", "command (s)", "first command (s)")
    table = tabulate([row for task in tasks for row in rows_of(task)], headers, "github", disable_numparse=True)
    if tuple(tasks) == TASKS:
        replace_section(Path("docs/training.md"), "learners", table)
    print(table)


if __name__ == "__main__":
    main()
