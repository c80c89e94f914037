"""Runs the entrants."""

import dataclasses
import os
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from lagrange_envs.control import CONTROLLERS, make_controller
from lagrange_envs.errors import check_choice, check_integer
from lagrange_envs.evaluation import Report, evaluate
from lagrange_envs.evaluation.best_known import best_known_cost, gap
from lagrange_envs.evaluation.entrants import as_entrant
from lagrange_envs.evaluation.episodes import make_env
from lagrange_envs.leaderboard.events import SYSTEMS, Event, find_events
from lagrange_envs.runtime.model import Floats
from lagrange_envs.specs import find_spec

FIRST_SEED = 1_000_000
"""No controller was tuned, and no policy trained or chosen, on these episodes."""


def randomized_ppo(env: Any) -> Any:
    return make_controller("ppo", env, policy="randomized")


def true_ilqr(env: Any) -> Any:
    if not env.unwrapped.options.randomize:
        raise ValueError("With nothing randomized it is ilqr.")
    return make_controller("ilqr", env, model="true")


SHIPPED: dict[str, Any] = {name: name for name in CONTROLLERS} | {
    "ppo randomized": randomized_ppo,
    "ilqr true": true_ilqr,
}


class Standings(NamedTuple):
    """One event's results, by entrant."""

    event: Event
    controllers: dict[str, Any]
    reports: dict[str, Report]
    gaps: dict[str, Floats]
    """For each optimised episode, the share by which the entrant's cost is above the best known."""


def compete(
    entrants: Mapping[str, Any] | None = None,
    tasks: Collection[str] = tuple(SYSTEMS),
    shipped: Collection[str] = tuple(SHIPPED),
    episodes: int = 100,
    optimised: int = 16,
    jobs: int | None = None,
) -> dict[str, Standings]:
    """Each event's standings, for the `shipped` controllers and your own `entrants`: name → a factory or an SB3 model.

    `tasks` are as `find_events` takes them. An entrant that raises ValueError when built for an event sits it out.
    The first `optimised` of the `episodes` get a best known cost.
    """
    everyone = {name: SHIPPED[check_choice("controller", name, SHIPPED)] for name in shipped}
    if taken := everyone.keys() & (entrants or {}).keys():
        raise ValueError(f"{taken.pop()!r} is the name of a shipped controller: give yours another.")
    everyone |= entrants or {}
    optimised = min(check_integer("optimised", optimised, 1, 10**6), check_integer("episodes", episodes, 1, 10**6))
    events = find_events(tasks)
    fields = {name: _field(everyone, name, event, entrants or {}) for name, event in events.items()}
    if not any(fields.values()):
        raise ValueError("No entrant can serve any of these tasks.")
    return {
        name: _standings(name, events[name], field, episodes, optimised, jobs)
        for name, field in fields.items()
        if field
    }


def _field(everyone: Mapping[str, Any], title: str, event: Event, announced: Collection[str]) -> dict[str, Any]:
    env, field = make_env(find_spec(event.id), event.options), {}
    for name, controller in everyone.items():
        if isinstance(controller, str | os.PathLike) and controller not in CONTROLLERS:
            raise ValueError(f"The entrant {name} must be a factory or a loaded SB3 model, not {controller!r}.")
        build = as_entrant(controller, None, None).build
        try:
            build(env)
            field[name] = controller
        except ValueError as refusal:
            if name in announced:
                tqdm.write(f"{name} sits out {title}: {refusal}")
    return field


def _standings(
    title: str, event: Event, field: dict[str, Any], episodes: int, optimised: int, jobs: int | None
) -> Standings:
    reports, guesses = {}, []
    for name, controller in tqdm(field.items(), title, disable=None):
        report = evaluate(
            event.id, controller, episodes, FIRST_SEED, trajectories=True, jobs=jobs, progress=False, **event.options
        )
        reports[name] = dataclasses.replace(report, controller=name, trajectories=None)
        guesses.append((report.trajectories or [])[:optimised])
    spec, played = find_spec(event.id), enumerate(zip(*guesses, strict=True), FIRST_SEED)
    best = Parallel(jobs)(delayed(best_known_cost)(spec, event.options, seed, each) for seed, each in played)
    costs = np.array([[episode["cost"] for episode in report.episodes[:optimised]] for report in reports.values()])
    gaps = [np.array(list(map(gap, row, np.minimum(best, costs.min(axis=0)))), float) for row in costs]
    return Standings(event, field, reports, dict(zip(reports, gaps, strict=True)))
