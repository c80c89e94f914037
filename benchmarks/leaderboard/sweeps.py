"""Makes each system's default task harder, in one way at a time."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from tqdm.auto import tqdm

from lagrange_envs import evaluate, make_model
from lagrange_envs.errors import check_integer
from lagrange_envs.evaluation.intervals import Estimate, rate
from lagrange_envs.leaderboard import contest
from lagrange_envs.leaderboard.events import SYSTEMS

MODEL_ERRORS, NOISES, DELAYS = (20, 40, 60), (0.01, 0.03, 0.1), (1, 3, 6)
RATE_NOISE = 5
"""A rate's noise over its position's, per second."""


class Trial(NamedTuple):
    episodes: int
    """At each level. The planners are dearest on the excavator."""
    uncertain: tuple[str, ...]
    """How the names of the parameters that are drawn at random end."""
    forces: tuple[float, ...]


TRIALS = {
    "cart swingup": Trial(32, ("_mass", "_length"), (0.2, 0.4, 0.8)),
    "arm reach": Trial(32, ("_mass", "_damping"), (2, 5, 10)),
    "excavator dig": Trial(12, ("_mass", "_damping", "_density", "_cohesion"), (1000, 2000, 4000)),
}


class Sweep(NamedTuple):
    episodes: int
    rates: dict[str, dict[str, dict[float, Estimate]]]
    """Kind of difficulty → entrant → level → solved rate."""


class Results(NamedTuple):
    standings: dict[str, contest.Standings]
    sweeps: dict[str, Sweep]


def compete(
    entrants: Mapping[str, Any] | None = None,
    tasks: Collection[str] = tuple(SYSTEMS),
    shipped: Collection[str] = tuple(contest.SHIPPED),
    episodes: int = 100,
    optimised: int = 16,
    robustness_episodes: int | None = None,
    jobs: int | None = None,
) -> Results:
    """As the package's `compete`. `robustness_episodes` replaces each task's own count; 0 skips the sweeps."""
    if robustness_episodes is not None:
        check_integer("robustness_episodes", robustness_episodes, 0, 10**6)
    standings = contest.compete(entrants, tasks, shipped, episodes, optimised, jobs)
    swept = [] if robustness_episodes == 0 else [task for task in standings if task in TRIALS]
    counts = {task: robustness_episodes or TRIALS[task].episodes for task in swept}
    return Results(standings, {task: _sweep(task, standings[task], count, jobs) for task, count in counts.items()})


def _sweep(task: str, standings: contest.Standings, episodes: int, jobs: int | None) -> Sweep:
    id, options = standings.event

    def solved(name: str, levels: Mapping[float, dict[str, Any]]) -> dict[float, Estimate]:
        rates = {0.0: rate([episode["solved"] for episode in standings.reports[name].episodes[:episodes]])}
        for level, harder in levels.items():
            keywords = {"timed": 1, "jobs": jobs, "progress": False, **options, **harder}
            report = evaluate(id, standings.controllers[name], episodes, contest.FIRST_SEED, **keywords)
            rates[level] = report.summary["solved"]
        return rates

    kinds = tqdm(conditions(task, id).items(), f"{task}, harder", disable=None)
    return Sweep(episodes, {kind: {name: solved(name, levels) for name in standings.reports} for kind, levels in kinds})


def conditions(task: str, id: str) -> dict[str, dict[float, dict[str, Any]]]:
    """Kind of difficulty → level → the env's options."""
    trial, model = TRIALS[task], make_model(id)
    uncertain = {name: value for name, value in model.params.items() if name.endswith(trial.uncertain) and value}
    scales = {name: RATE_NOISE if name.endswith("_velocity") else 1 for name in model.state_names}
    return {
        "model error (± %)": {
            error: {
                "randomize": {name: (x * (1 - error / 100), x * (1 + error / 100)) for name, x in uncertain.items()}
            }
            for error in MODEL_ERRORS
        },
        "sensor noise (m or rad)": {
            noise: {"sensor_noise": {name: noise * scale for name, scale in scales.items()}} for noise in NOISES
        },
        "delay (steps)": {delay: {"action_delay": delay} for delay in DELAYS},
        "pushes (N)": {force: {"push": {"force": force, "duration": 0.1, "rate": 1.0}} for force in trial.forces},
    }
