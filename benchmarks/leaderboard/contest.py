"""Runs the entrants."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from tqdm.auto import tqdm

from benchmarks.leaderboard.best_known import best_known_cost
from benchmarks.leaderboard.conditions import TASKS, TRIALS, conditions
from lagrange_envs import evaluate
from lagrange_envs.control import CONTROLLERS, make_controller
from lagrange_envs.errors import check_choice, check_integer
from lagrange_envs.evaluation import Report
from lagrange_envs.evaluation.entrants import as_entrant
from lagrange_envs.evaluation.intervals import Estimate, rate
from lagrange_envs.runtime.model import Floats

FIRST_SEED = 1_000_000
"""No controller was tuned, and no policy trained or chosen, on these episodes."""


def randomized_ppo(env: Any) -> Any:
    policy = make_controller("ppo", env, policy="randomized")
    policy.batched = True
    return policy


SHIPPED: dict[str, Any] = {name: name for name in CONTROLLERS} | {"ppo randomized": randomized_ppo}


class Standings(NamedTuple):
    """One task's results, by entrant."""

    nominal: dict[str, Report]
    gaps: dict[str, Floats]
    """For each optimised start, the share by which the entrant's cost is above the best known."""
    robustness: dict[str, dict[str, dict[float, Estimate]]]
    """Kind of difficulty → entrant → level → solved rate. Empty for a task that is no system's default."""
    robustness_episodes: int


def compete(
    entrants: Mapping[str, Any] | None = None,
    tasks: Collection[str] = tuple(TASKS),
    shipped: Collection[str] = tuple(SHIPPED),
    episodes: int = 100,
    optimised: int = 16,
    robustness_episodes: int | None = None,
    jobs: int | None = None,
) -> dict[str, Standings]:
    """Each task's standings, for the `shipped` controllers and your own `entrants`: name → what `evaluate` takes.

    An entrant that raises ValueError when built for a task sits that task out. The first `optimised` of the
    `episodes` get a best known cost. `robustness_episodes` replaces each task's own count; 0 skips the sweeps.
    """
    everyone = {name: SHIPPED[check_choice("controller", name, SHIPPED)] for name in shipped}
    if taken := everyone.keys() & (entrants or {}).keys():
        raise ValueError(f"{taken.pop()!r} is the name of a shipped controller: give yours another.")
    everyone |= entrants or {}
    optimised = min(check_integer("optimised", optimised, 1, 10**6), check_integer("episodes", episodes, 1, 10**6))
    if robustness_episodes is not None:
        check_integer("robustness_episodes", robustness_episodes, 0, 10**6)
    fields = {task: _field(everyone, check_choice("task", task, TASKS), entrants or {}) for task in tasks}
    if not any(fields.values()):
        raise ValueError("No entrant can serve any of these tasks.")
    return {
        task: _standings(task, field, episodes, optimised, robustness_episodes, jobs)
        for task, field in fields.items()
        if field
    }


def _field(everyone: Mapping[str, Any], task: str, announced: Collection[str]) -> dict[str, Any]:
    env, field = gymnasium.make(TASKS[task][0], task=TASKS[task][1]).unwrapped, {}
    for name, controller in everyone.items():
        build = as_entrant(controller, None, None).build
        try:
            build(env)
            field[name] = controller
        except ValueError as refusal:
            if name in announced:
                tqdm.write(f"{name} sits out {task}: {refusal}")
    return field


def _standings(
    task: str, field: Mapping[str, Any], episodes: int, optimised: int, sweep: int | None, jobs: int | None
) -> Standings:
    id, name = TASKS[task]
    sweep = 0 if task not in TRIALS else TRIALS[task].episodes if sweep is None else sweep
    harder = conditions(task) if sweep else {}
    bar = tqdm(desc=task, total=len(field) * (1 + sum(map(len, harder.values()))) + optimised, disable=None)

    def run(entrant: str, count: int, **options: Any) -> Report:
        report = evaluate(id, field[entrant], count, FIRST_SEED, jobs=jobs, progress=False, task=name, **options)
        bar.update()
        return report

    def solved(entrant: str, levels: Mapping[float, dict[str, Any]]) -> dict[float, Estimate]:
        unchanged = {0.0: rate([episode["solved"] for episode in nominal[entrant].episodes[:sweep]])}
        return unchanged | {
            level: run(entrant, sweep, timed=1, **options).summary["solved"] for level, options in levels.items()
        }

    with bar:
        nominal = {entrant: run(entrant, episodes, trajectories=True) for entrant in field}
        best = np.empty(optimised)
        for episode in range(optimised):
            best[episode] = best_known_cost(list(nominal.values()), episode)
            bar.update()
        robustness = {kind: {entrant: solved(entrant, levels) for entrant in field} for kind, levels in harder.items()}
    costs = {entrant: [episode["cost"] for episode in report.episodes] for entrant, report in nominal.items()}
    return Standings(nominal, {entrant: costs[entrant][:optimised] / best - 1 for entrant in field}, robustness, sweep)
