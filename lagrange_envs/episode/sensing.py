"""From a state to what the task judges, and to what the agent sees."""

from typing import NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.draws import Stream
from lagrange_envs.episode.features import all_features
from lagrange_envs.episode.state import Setup, State, goal_at
from lagrange_envs.ops import Boolean, Vector
from lagrange_envs.physics.formulas import halves
from lagrange_envs.physics.vectors import too_large
from lagrange_envs.tasks import Moment

FLOAT32_LIMIT = 3e38


class Sensed(NamedTuple):
    observation: Vector
    is_undefined: Boolean
    """Whether one of the task's own features that it holds is not finite."""


def moment(setup: Setup, state: State) -> Moment:
    """The true state as the task sees it, with the goal at the episode's present time."""
    task, target = setup.task, ((), ())
    if task.route_size:
        fixed = state.plant.params, state.route, state.has_fixed_goal, state.fixed_goal
        target = jvp(lambda time, *rest: goal_at(time, task, *rest), state.steps * setup.settings.dt, 1.0, *fixed)
    return task.moment(state.plant.params, state.q, state.qd, state.effort, *target)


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


def has_undefined_feature(setup: Setup, now: Moment) -> Boolean:
    """Among all of the task's own, observed or not."""
    values = [value for parts in setup.task.features(now).values() for value in parts.values()]
    return too_large(values, FLOAT32_LIMIT)
