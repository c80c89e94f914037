"""From an agent's action to motion: clip, delay, turn into an effort, add noise, limit, integrate."""

import math
from typing import Any

from lagrange_envs.compiler.control import counting, if_any, repeat, when
from lagrange_envs.compiler.memory import Array
from lagrange_envs.compiler.random import Stream
from lagrange_envs.envs.layouts import Status
from lagrange_envs.envs.options import ACTIONS
from lagrange_envs.envs.scope import Scope
from lagrange_envs.envs.servo import position_servo, velocity_servo
from lagrange_envs.ops import Number, Vector, clip, floor, minimum, sincos, where
from lagrange_envs.periodicity import periodic_joints
from lagrange_envs.physics.equations import Equations, Matrix, Params, driven_joints
from lagrange_envs.physics.integrator import advance, free_waves, limited, with_waves
from lagrange_envs.physics.vectors import plus, scaled

NORMALIZED, EFFORT, DISCRETE, POSITION, VELOCITY = range(len(ACTIONS))


def action_ranges(equations: Equations, p: Params, mode: Number) -> Matrix:
    """(low, high) for each driven joint. A discrete action's levels count as normalized."""
    travels = [equations.joint_ranges(p)[index] for index in driven_joints(equations)]
    ranges = []
    for limit, speed, travel in zip(equations.effort_limits(p), equations.speed_ranges(p), travels, strict=True):
        size = where(mode == EFFORT, limit, where(mode == VELOCITY, speed, 1.0))
        ranges.append(where(mode == POSITION, travel, (-size, size)))
    return ranges


def neutral_action(scope: Scope, q: Vector) -> Vector:
    """What counts as sent before an episode's first action: no effort, or for a servo, to stay put."""
    return [where(scope.settings.action == POSITION, q[index], 0.0) for index in driven_joints(scope.equations)]


def check_actions(scope: Scope, actions: Array) -> None:
    settings, size = scope.settings, len(driven_joints(scope.equations))
    with if_any(settings.action == DISCRETE):
        (index,) = _read(scope, actions, 1)
        valid = (index >= 0) & (index < settings.action_levels**size) & (index == floor(index))
        scope.block.report(Status.BAD_ACTION, ~valid)
    with if_any(settings.action != DISCRETE):
        scope.block.report(Status.BAD_ACTION, ~(sum(abs(value) for value in _read(scope, actions, size)) >= 0))


def move(scope: Scope, actions: Array, p: Params) -> tuple[Vector, Vector, Vector]:
    """(q, q̇, mean effort) after one control period."""
    equations, settings, episode = scope.equations, scope.settings, scope.episode
    limits = equations.effort_limits(p)
    nothing = [-0.0] * len(limits)  # unlike 0.0, the optimiser may drop its addition
    action = _clipped_action(scope, actions, p)
    episode.previous_action = action
    command = when(settings.action_delay > 0, lambda: _delayed(scope, action), action)
    noise = when(settings.action_noise > 0, lambda: _noise(scope, limits), nothing)
    push = when(settings.push > 0, lambda: _push(scope), (0.0, 0.0))
    pushed = when(settings.push > 0, lambda: abs(push[0]) + abs(push[1]) > 0, False)

    # A servo acts at least every 20 ms, so a long dt has several ticks. Other actions have one.
    tick = settings.dt * settings.tick_share
    timing = tick, scope.plant.substeps * settings.tick_share, settings.substeps_per_radian

    def servo(q: Vector, qd: Vector) -> Vector:
        periodic = periodic_joints(scope.task)
        speeds = when(settings.action == POSITION, lambda: position_servo(equations, periodic, q, command, p), command)
        return velocity_servo(equations, q, qd, speeds, p, tick)

    def run_tick(carry: Any) -> tuple[Any, Any, Any]:
        q, waves, qd, total, left = carry
        q = with_waves(equations, q, waves)
        direct = [
            where(settings.action == EFFORT, 1.0, limit) * value for limit, value in zip(limits, command, strict=True)
        ]
        effort = limited(equations, plus(when(settings.action >= POSITION, lambda: servo(q, qd), direct), noise), p)
        q, qd = advance(equations, q, qd, effort, p, *timing, (pushed, push))
        total = plus(total, effort, settings.tick_share)
        return (q, free_waves(equations, q), qd, total, left - 1), left > 1, (q, qd, total)

    return repeat(run_tick, (episode.q, episode.waves, episode.qd, nothing, settings.ticks), like=settings.dt)


def _read(scope: Scope, actions: Array, size: int) -> Vector:
    """The kernel's argument says whether the array is float32 or float64."""
    is_single = scope.block.argument > 0
    doubles = when(~is_single, lambda: actions.rows(size).read(size), [0.0] * size)
    return when(is_single, lambda: actions.rows(size, "float32").read(size), doubles)


def _clipped_action(scope: Scope, actions: Array, p: Params) -> Vector:
    settings, size = scope.settings, len(driven_joints(scope.equations))

    def levels() -> Vector:
        (index,), digits = _read(scope, actions, 1), []
        for _ in range(size):
            rest = floor(index / settings.action_levels)
            digits.append(2 * (index - rest * settings.action_levels) / (settings.action_levels - 1) - 1)
            index = rest
        return digits[::-1]

    continuous = when(settings.action != DISCRETE, lambda: _read(scope, actions, size), [0.0] * size)
    action = when(settings.action == DISCRETE, levels, continuous)
    ranges = when(
        settings.action != NORMALIZED,
        lambda: action_ranges(scope.equations, p, settings.action),
        [(-1.0, 1.0)] * size,
    )
    return [clip(value, low, high) for value, (low, high) in zip(action, ranges, strict=True)]


def _delayed(scope: Scope, action: Vector) -> Vector:
    queue, size = scope.queue, len(action)
    oldest, kept = queue.read(size), (scope.settings.action_delay - 1) * size
    with counting(kept) as slot:
        queue[slot] = queue[slot + size]
    queue.write(action, kept)
    return oldest


def _noise(scope: Scope, limits: Vector) -> Vector:
    draws = scope.random(Stream.ACTUATORS).normals(len(limits))
    return [scope.tuning.action_noise * limit * draw for limit, draw in zip(limits, draws, strict=True)]


def _push(scope: Scope) -> Vector:
    """The mean force on the tip over this step. A new pulse replaces one that is under way."""
    tuning, dt, random = scope.tuning, scope.settings.dt, scope.random(Stream.PUSHES)
    left, vector = when(
        random.uniform() < tuning.push_chance,
        lambda: (tuning.push_duration, scaled(sincos(random.uniform(0.0, math.tau)), tuning.push_force)),
        (tuning.push_left, tuning.push_vector),
    )
    tuning.push_left, tuning.push_vector = where(left > dt * (1 + 1e-9), left - dt, 0.0), vector
    return scaled(vector, minimum(left / dt, 1.0))
