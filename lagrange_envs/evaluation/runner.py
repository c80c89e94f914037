"""Shares the episodes of an evaluation among batches and workers."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec
from joblib import Parallel, delayed
from tqdm.auto import tqdm

from lagrange_envs.control.planner import Planner
from lagrange_envs.episode.options import Options
from lagrange_envs.episode.setup import HOLD_SECONDS
from lagrange_envs.errors import check_integer
from lagrange_envs.evaluation import best_known
from lagrange_envs.evaluation.entrants import as_entrant
from lagrange_envs.evaluation.episodes import Played, make_env, play
from lagrange_envs.evaluation.normalization import has_lost_statistics
from lagrange_envs.evaluation.own_metrics import Metrics, check_metrics, own_metric
from lagrange_envs.evaluation.report import Report, as_json_data, summarise
from lagrange_envs.evaluation.runs import FILES
from lagrange_envs.evaluation.saved_models import load_model, run_defaults
from lagrange_envs.keywords import merged
from lagrange_envs.registry import find_system
from lagrange_envs.specs import find_spec

EPISODES, BATCH, PLANNERS_BATCH = 100, 4096, 32
"""A planner gains nothing from a large batch, and small ones can be shared among workers."""
MOST_NUMBERS = 2**24
"""Of what a batch holds for each env and step, or pixel."""
TEST_SEED = 2_150_000_000_000
"""Of the first default episode. It lies far above the seeds that people type or draw as 32 bits, in a gap between
those of the training script, and below 2**53, so that any reader of JSON keeps it exact."""


def evaluate(
    id: str,
    controller: Any,
    episodes: int | None = None,
    seed: int | None = None,
    *,
    controller_options: Mapping[str, Any] | None = None,
    normalization: Any = None,
    algorithm: str | None = None,
    trajectories: bool = False,
    metrics: Metrics | None = None,
    gap: bool = False,
    timed: int = 2,
    jobs: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Report:
    """Play the episodes with seeds `seed`, `seed` + 1, … on the env that `id` and `options` give.

    By default they are 100 fixed test episodes, whose seeds lie above 2**40 and so apart from those of training.

    `controller` is a name for `make_controller`, a factory `env -> controller`, an SB3 model, or the path of one's
    .zip or of a policy's .npz. A name or a factory gets `controller_options` as keywords. `normalization` is a
    model's `VecNormalize`, its saved file or False; by default the one that the model is attached to. `algorithm`
    names that of a .zip. A training run's model or policy brings the run's statistics, options and number of
    episodes as defaults.

    `metrics` adds `name: f(trajectory)` to each episode, and `gap` its cost above the best known, as a fraction.

    The first `timed` episodes are played alone, to time single decisions. The rest go in batches, unless a
    factory's controller lacks `batched = True`. `jobs` is joblib's `n_jobs`, and changes no result but times.
    """
    spec = find_spec(id)
    if isinstance(controller, os.PathLike) or (isinstance(controller, str) and controller.lower().endswith(FILES)):
        path = Path(controller)
        if run := run_defaults(path, spec):
            episodes = run.episodes if episodes is None else episodes
            scenario = find_system(id).scenarios.get(str(options.get("scenario")), {})
            options = merged({name: value for name, value in run.options.items() if name not in scenario}, options)
        if path.suffix.lower() == ".npz":
            controller, controller_options = "policy", {**(controller_options or {}), "policy": path}
        else:
            normalization = run.normalization if run and normalization is None else normalization
            controller, algorithm = load_model(path, algorithm), None
    if algorithm is not None:
        raise ValueError("algorithm is for the .zip of an SB3 model only.")
    episodes = check_integer("episodes", EPISODES if episodes is None else episodes, 1, 10**7)
    seed = check_integer("seed", TEST_SEED if seed is None else seed, 0, 2**62)
    seeds = range(seed, seed + episodes)
    check_integer("timed", timed, 1, 10**7)
    if jobs is not None and check_integer("jobs", jobs, -1024, 10**6) == 0:
        raise ValueError("jobs must not be 0: give a number of workers, or -1 for one on each core.")
    entrant, env = as_entrant(controller, controller_options, normalization), make_env(spec, options)
    metrics, built = check_metrics(metrics), entrant.build(env)
    if not isinstance(gap, bool):
        raise ValueError(f"gap must be True or False, not {gap!r}.")
    batched = getattr(built, "batched", False) or entrant.batched
    if normalization is None and has_lost_statistics(controller, env):
        raise ValueError(
            "This model seems to have been trained under VecNormalize, and needs its statistics: pass their file "
            "as normalization (--normalization). If its observations were not scaled, pass False (none)."
        )

    alone = min(timed, episodes) if batched and not spec.additional_wrappers else episodes
    size = _batch_size(env.unwrapped.options, built, gap, has_trajectories=trajectories or bool(metrics))
    shares = [seeds[i : i + 1] for i in range(alone)] + [seeds[i : i + size] for i in range(alone, episodes, size)]
    work = (delayed(_measure)(spec, options, entrant.build, share, trajectories, metrics, gap) for share in shares)
    played = []
    hidden = None if progress else True  # None shows the bar only on a terminal
    with tqdm(total=episodes, desc=entrant.name, unit="episode", leave=False, disable=hidden) as bar:
        for share in Parallel(jobs, return_as="generator_unordered")(work):
            played.append(share)
            bar.update(len(share.episodes))
    played.sort(key=lambda share: share.episodes[0]["seed"])

    records = [episode for share in played for episode in share.episodes]
    return Report(
        id=spec.id,
        task=str(env.unwrapped.options.task),
        controller=entrant.name,
        options=as_json_data(options),
        controller_options=as_json_data(controller_options or {}),
        summary=summarise(records, 1000 * np.concatenate([share.seconds for share in played])),
        episodes=records,
        units=_units(env.unwrapped.nominal_model),
        trajectories=[each for share in played for each in share.trajectories] if trajectories else None,
    )


def _batch_size(options: Options, controller: Any, gap: bool, has_trajectories: bool) -> int:
    """It does not depend on `jobs`, as a network's last digits may depend on it."""
    if gap or isinstance(getattr(controller, "controller", controller), Planner):
        return PLANNERS_BATCH
    held = options.steps_in(options.duration if has_trajectories else min(HOLD_SECONDS, options.duration))
    if options.observation == "pixels":
        held += math.prod(options.render_size)
    return int(np.clip(MOST_NUMBERS // held, 1, BATCH))


def _measure(
    spec: EnvSpec, options: Mapping[str, Any], build: Any, seeds: range, keep: bool, metrics: Metrics, has_gap: bool
) -> Played:
    played = play(spec, options, build, seeds, keep or has_gap or bool(metrics))
    for episode, trajectory in zip(played.episodes, played.trajectories, strict=False):
        if has_gap:
            best = best_known.best_known_cost(spec, options, episode["seed"], [trajectory])
            episode["gap"] = best_known.gap(episode["cost"], best)
        episode |= {name: own_metric(name, function, trajectory) for name, function in metrics.items()}
    return played if keep else played._replace(trajectories=[])


def _units(model: Any) -> dict[str, str]:
    joints = model.equations.JOINTS
    lengths = ["m" if joint.slides else "rad" for joint in joints]
    states = dict(zip(model.state_names, [*lengths, *(f"{unit}/s" for unit in lengths)], strict=True))
    efforts = {f"{joint.name}_effort": "N" if joint.slides else "N m" for joint in joints if joint.driven}
    return states | efforts | {each.name: each.unit for each in model.equations.INPUTS}
