"""From a state to what the task judges, and to what the agent sees."""

from typing import Any, NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.draws import Stream
from lagrange_envs.episode.features import all_features
from lagrange_envs.episode.reference import goal_in_rows
from lagrange_envs.episode.state import Setup, State, goal_at
from lagrange_envs.ops import Boolean, Vector, where
from lagrange_envs.physics.formulas import halves
from lagrange_envs.physics.vectors import too_large
from lagrange_envs.tasks import Moment

FLOAT32_LIMIT = 3e38


class Sensed(NamedTuple):
    present: Vector
    """The observed components."""
    is_undefined: Boolean
    """Whether one of the task's own features that it holds is not finite."""


def moment(setup: Setup, state: State) -> Moment:
    """The true state as the task sees it, with the goal at the episode's present time."""
    task, settings, p = setup.task, setup.settings, state.plant.params
    target: Any = (), ()
    if setup.structure.has_reference:
        on_path = goal_in_rows(setup.lookups.reference, settings.last_reference_row, state.steps)
        target = where(state.has_fixed_goal, (state.fixed_goal, [0.0, 0.0]), on_path)
    elif task.route_size:
        fixed = p, state.route, state.has_fixed_goal, state.fixed_goal
        target = jvp(lambda time, *rest: goal_at(time, task.goal, *rest), state.steps * settings.dt, 1.0, *fixed)
    return task.moment(p, state.q, state.qd, state.effort, target[0], target[1], state.drawn)


def sense(setup: Setup, state: State, true: Moment) -> Sensed:
    def observe(measured: Moment) -> Sensed:
        time = state.steps * setup.settings.dt
        features = all_features(setup.task, measured, true, state.previous_action, time)
        own, observed = setup.task.features(measured), setup.structure.observed
        values = [features[name][label] for name, label in observed]
        own_values = [features[name][label] for name, label in observed if name in own]
        return Sensed(values, too_large(own_values, FLOAT32_LIMIT))

    def observe_with_noise() -> Sensed:
        values, deviations = [*true.q, *true.qd], state.conditions.sensor_noise
        draws = state.random(Stream.SENSORS).normals(len(values))
        q, qd = halves([x + deviation * draw for x, deviation, draw in zip(values, deviations, draws, strict=True)])
        return observe(true._replace(q=q, qd=qd, tip=setup.task.equations.tip_position(q, true.p)))

    return when(setup.settings.has_sensor_noise, observe_with_noise, observe(true))


def remember(setup: Setup, state: State, present: Vector, is_first: bool = False) -> tuple[State, Vector]:
    """The state with the present added to its history, and the observation."""
    if not state.seen:
        return state, present
    earlier = [*present] * (setup.structure.history - 1) if is_first else state.seen[: -len(present)]
    state = state._replace(seen=[*present, *earlier])
    return state, observation_of(setup, state)


def observation_of(setup: Setup, state: State) -> Vector:
    """The one that came with this state."""
    if not state.seen:
        return sense(setup, state, moment(setup, state)).present
    return [state.seen[age * len(setup.structure.observed) + index] for age, index in setup.structure.columns]


def has_undefined_feature(setup: Setup, now: Moment) -> Boolean:
    """Among all of the task's own, observed or not."""
    values = [value for parts in setup.task.features(now).values() for value in parts.values()]
    return too_large(values, FLOAT32_LIMIT)
