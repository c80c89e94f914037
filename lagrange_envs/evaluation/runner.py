"""Shares the episodes of an evaluation among batches and workers."""

import json
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from lagrange_envs.errors import check_integer
from lagrange_envs.evaluation.entrants import as_entrant
from lagrange_envs.evaluation.episodes import make_env, play
from lagrange_envs.evaluation.report import Report, summarise
from lagrange_envs.registry import find_system

BATCH, MOST_STEPS = 16, 10**6


def evaluate(
    id: str,
    controller: Any,
    episodes: int = 100,
    seed: int = 0,
    *,
    controller_options: Mapping[str, Any] | None = None,
    normalization: Any = None,
    trajectories: bool = False,
    timed: int = 2,
    jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Report:
    """Play the episodes with seeds `seed`, `seed` + 1, … on the env that `id` and `options` give.

    `controller` is a name for `make_controller`, an SB3 model, or a factory `env -> controller`. A name or a
    factory gets `controller_options` as keywords. `normalization` is a model's `VecNormalize` or its saved
    file, by default the one that the model is attached to.

    The first `timed` episodes are played alone, to time single decisions. The rest go in batches, unless a
    factory's controller lacks `batched = True`. `jobs` is joblib's `n_jobs`, and changes no result but times.
    """
    seeds = range(check_integer("seed", seed, 0, 2**62), seed + check_integer("episodes", episodes, 1, 10**7))
    check_integer("timed", timed, 1, 10**7)
    if jobs is not None and check_integer("jobs", jobs, -1024, 10**6) == 0:
        raise ValueError("jobs must not be 0: give a number of workers, or -1 for one on each core.")
    if options.get("max_episode_steps") is not None:
        raise ValueError("An episode that max_episode_steps cuts short gets no verdict: set duration instead.")
    find_system(id)
    spec, entrant = gymnasium.spec(id.rpartition(":")[2]), as_entrant(controller, controller_options, normalization)
    env = make_env(spec, options)
    if env.options.steps_in(env.options.duration) > MOST_STEPS:
        raise ValueError(f"evaluate needs a duration of at most {MOST_STEPS:,} steps.")
    batched = getattr(entrant.build(env), "batched", False) or entrant.batched

    alone = min(timed, episodes) if batched else episodes
    shares = [seeds[i : i + 1] for i in range(alone)] + [seeds[i : i + BATCH] for i in range(alone, episodes, BATCH)]
    work = (delayed(play)(spec, options, entrant.build, share, trajectories) for share in shares)
    played = []
    with tqdm(total=episodes, desc=entrant.name, unit="episode", leave=False, disable=not progress) as bar:
        for share in Parallel(jobs, return_as="generator_unordered")(work):
            played += share
            bar.update(len(share))
    played.sort(key=lambda entry: entry.episode["seed"])

    records = [entry.episode for entry in played]
    return Report(
        id=spec.id,
        task=env.options.task,
        controller=entrant.name,
        options=_plain(options),
        controller_options=_plain(dict(controller_options or {})),
        summary=summarise(records, 1000 * np.concatenate([entry.seconds for entry in played])),
        episodes=records,
        units=_units(env.nominal_model),
        trajectories=[entry.trajectory for entry in played] if trajectories else None,
    )


def _plain(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON would give them back, with a description in place of a function or a model."""
    text = json.dumps(keywords, default=_stand_in)
    return json.loads(text, parse_constant=str)


def _stand_in(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _units(model: Any) -> dict[str, str]:
    joints = model.equations.JOINTS
    lengths = ["m" if joint.slides else "rad" for joint in joints]
    states = dict(zip(model.state_names, [*lengths, *(f"{unit}/s" for unit in lengths)], strict=True))
    return states | {f"{joint.name}_effort": "N" if joint.slides else "N m" for joint in joints if joint.driven}
