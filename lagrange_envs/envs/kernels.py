"""The compiled step and reset that single envs, batches and the SB3 adapter all run."""

import functools
import math
from typing import Any

from lagrange_envs.compiler.cache import cpu_features
from lagrange_envs.compiler.control import either, if_any, when
from lagrange_envs.compiler.kernel import Kernel, build_kernel
from lagrange_envs.compiler.memory import Array, Block, Record
from lagrange_envs.compiler.random import Stream
from lagrange_envs.envs.actuation import check_actions, move
from lagrange_envs.envs.episodes import begin_episode
from lagrange_envs.envs.features import all_features, select_features
from lagrange_envs.envs.layouts import USUAL, Layouts, Status
from lagrange_envs.envs.rewards import assess, updated_score
from lagrange_envs.envs.scope import PERSISTENT_ARRAYS, Scope
from lagrange_envs.ops import Number, Vector, where
from lagrange_envs.physics.equations import Equations, cached_by_equations
from lagrange_envs.physics.integrator import free_waves, has_diverged, with_waves
from lagrange_envs.tasks import Moment, Task

FLOAT32_LIMIT = 3e38


def lane_width(equations: Equations, count: int) -> int:
    """Envs in a block. Two vectors hide latency better than one, if the equations leave registers for them."""
    vector = 8 if "+avx512f" in cpu_features() else 4
    return 1 if count == 1 else 2 * vector if equations.OPERATIONS < 30 else vector


@cached_by_equations
def step_kernel(equations: Equations, task_type: type[Task], width: int, tolerance: float) -> Kernel:
    """Takes the persistent arrays, then those unpacked below. The argument says whether actions are float32."""
    task = task_type(equations)
    vars(task)["tolerance"] = tolerance

    def check(block: Block, *arrays: Array) -> None:
        check_actions(Scope(task, block, *arrays[:PERSISTENT_ARRAYS]), arrays[PERSISTENT_ARRAYS + 3])

    def step(block: Block, *arrays: Array, usual: bool) -> None:
        scope = Scope(task, block, *arrays[:PERSISTENT_ARRAYS])
        with if_any(scope.settings.usual == usual):
            _step(scope.assuming(**USUAL) if usual else scope, *arrays[PERSISTENT_ARRAYS:])

    steps = (functools.partial(step, usual=usual) for usual in (True, False))
    return build_kernel("step", width, PERSISTENT_ARRAYS + 8, check, *steps)


@cached_by_equations
def reset_kernel(equations: Equations, task_type: type[Task], width: int) -> Kernel:
    """Takes the persistent arrays, a table of requests, and the observations, which it fills for every env."""
    task = task_type(equations)

    def reset(block: Block, *arrays: Array) -> None:
        scope, (requests, observations) = (
            Scope(task, block, *arrays[:PERSISTENT_ARRAYS]),
            arrays[PERSISTENT_ARRAYS:],
        )
        request = Record(requests.table(), Layouts(task).request)
        with if_any(request.chosen > 0):
            begin_episode(scope, request.chosen > 0, request)
        _observe(scope, observations)

    return build_kernel("reset", width, PERSISTENT_ARRAYS + 2, reset)


def _step(
    scope: Scope,
    final_observations: Array,
    verdicts: Array,
    extras: Array,
    actions: Array,
    observations: Array,
    rewards: Array,
    terminations: Array,
    truncations: Array,
) -> None:
    block, settings, episode = scope.block, scope.settings, scope.episode
    p = scope.params()
    q, qd, effort = move(scope, actions, p)
    episode.q, episode.qd, episode.effort, episode.steps = q, qd, effort, episode.steps + 1
    episode.waves = free_waves(scope.equations, q)
    now = scope.moment(p, q, qd, effort)
    outcome = assess(scope, now)
    episode.score = updated_score(scope, outcome.within_tolerance)
    out_of_time, had_ended, diverged = (
        episode.steps >= settings.step_limit,
        episode.ended > 0,
        has_diverged(q, qd),
    )
    undefined = (abs(outcome.reward) < math.inf) ^ True

    def write_outcome(reward: Number, terminated: Any, truncated: Any) -> None:
        rewards.rows(1).write([reward])
        terminations.rows(1, "bool").write([terminated])
        truncations.rows(1, "bool").write([truncated])

    def ordinary() -> None:
        write_outcome(outcome.reward, False, False)
        _write_default(scope, observations, _features(scope, now, now))

    def eventful() -> None:
        # An env that next-step autoreset is about to restart was stepped only because its block was.
        restarting = had_ended & (settings.autoreset_next > 0)
        terminated, truncated = outcome.terminated & ~restarting, out_of_time & ~restarting
        ended = terminated | truncated
        write_outcome(where(restarting, 0.0, outcome.reward), terminated, truncated)
        episode.ended = where(ended, 1.0, 0.0)
        with if_any(ended):
            verdicts.rows(1, "bool").write([~terminated & (episode.score >= settings.needed_score)])
            block.report(Status.TERMINATED, terminated)
            block.report(Status.TRUNCATED, truncated)
        block.report(Status.DIVERGED, diverged & ~restarting)
        block.report(Status.NOT_FINITE, undefined & ~restarting)
        with if_any(settings.extras_size > 0):
            records = {
                "state": [*q, *qd],
                "effort": effort,
                "goal": now.goal,
                "cost_terms": outcome.cost_terms,
                "within_tolerance": [where(outcome.within_tolerance, 1.0, 0.0)],
                "stepped": [where(restarting, 0.0, 1.0)],
                "params": p,
            }
            values = [value for name in Layouts(scope.task).records for value in records[name]]
            extras.rows(settings.extras_size).write_chosen(values, scope.columns, settings.observation_size)
        finished = ended & ~diverged & (settings.autoreset_same > 0)
        with if_any(finished):
            _observe(scope, final_observations)
        with if_any(finished | restarting):
            begin_episode(scope, finished | restarting)
        _observe(scope, observations)

    either(
        outcome.terminated | out_of_time | had_ended | diverged | undefined | (settings.plain_outputs == 0),
        eventful,
        ordinary,
    )


def _features(scope: Scope, sensed: Moment, true: Moment) -> list[Number]:
    """Every component of every feature."""
    episode, task = scope.episode, scope.task
    features = all_features(task, sensed, true, episode.previous_action, episode.steps * scope.settings.dt)
    own = sum(abs(value) for name in task.features(sensed) for value in features[name].values())
    scope.block.report(Status.NOT_FINITE, (own < FLOAT32_LIMIT) ^ True)
    return [value for parts in features.values() for value in parts.values()]


def _write_default(scope: Scope, observations: Array, features: Vector) -> None:
    columns = select_features(scope.task, "features").columns
    observations.rows(len(columns), "float32").write([features[column] for column in columns])


def _observe(scope: Scope, observations: Array) -> None:
    settings, episode = scope.settings, scope.episode
    true = scope.moment(scope.params(), scope.pose(), episode.qd, episode.effort)
    state, size = [*true.q, *true.qd], len(true.q)

    def noisy() -> Vector:
        draws = scope.random(Stream.SENSORS).normals(len(state))
        return [
            x + deviation * draw for x, deviation, draw in zip(state, scope.tuning.sensor_noise, draws, strict=True)
        ]

    measured = when(settings.sensor_noise > 0, noisy, state)
    q, qd = measured[:size], measured[size:]
    waves = when(settings.sensor_noise > 0, lambda: free_waves(scope.equations, q), episode.waves)
    q = with_waves(scope.equations, q, waves)
    features = _features(scope, true._replace(q=q, qd=qd, tip=scope.equations.tip_position(q, true.p)), true)
    either(
        settings.default_observation > 0,
        lambda: _write_default(scope, observations, features),
        lambda: observations.rows(settings.observation_size, "float32").write_chosen(features, scope.columns),
    )
