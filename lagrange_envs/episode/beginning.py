"""Starts an episode."""

from functools import partial
from typing import NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.draws import Random, Stream, next_key
from lagrange_envs.episode.actuation import neutral_action
from lagrange_envs.episode.distributions import sample
from lagrange_envs.episode.pushes import before_any_push
from lagrange_envs.episode.sensing import moment, remember, sense
from lagrange_envs.episode.state import Plant, Setup, State
from lagrange_envs.ops import Boolean, Number, Vector, floor, minimum
from lagrange_envs.physics.equations import driven_joints
from lagrange_envs.physics.formulas import halves
from lagrange_envs.physics.stops import Stops
from lagrange_envs.physics.substeps import needed_substeps


class Request(NamedTuple):
    """What a reset is asked for, in place of what the task would draw."""

    has_state: Boolean = False
    state: Vector = ()
    has_goal: Boolean = False
    goal: Vector = ()


def reset(setup: Setup, state: State, request: Request = Request()) -> tuple[State, Vector]:  # noqa: B008
    """The first state of the env's next episode, and its observation."""
    task, settings, key = setup.task, setup.settings, next_key(state.key)
    plant = when(settings.renews_plant, lambda: _drawn_plant(setup, key), state.plant)
    start = task.start(plant.params, Random.stream(key, Stream.EPISODE))
    first = _with_draws(setup, len(task.equations.PARAMETERS), [*start.q, *start.qd], Random.stream(key, Stream.STARTS))
    q, qd = halves(when(request.has_state, lambda: request.state, first))
    q = Stops(task.equations, plant.params).clipped(q)
    state = state._replace(
        q=q,
        qd=qd,
        effort=[0.0] * len(state.effort),
        held_pose=[q[index] for index in driven_joints(task.equations)] if state.held_pose else [],
        steps=0,
        score=0,
        ended=False,
        key=key,
        plant=plant,
        conditions=when(settings.renews_conditions, lambda: setup.conditions, state.conditions),
    )
    neutral, span = neutral_action(state), setup.structure.delay_span
    state = before_any_push(setup, state)._replace(previous_action=neutral, late_actions=[*neutral] * span)
    if span:
        state = state._replace(extra_delay=minimum(floor(Random.stream(key, Stream.DELAY).uniform(0, span + 1)), span))
    if task.route_size:
        goal: Vector = when(request.has_goal, lambda: request.goal, [0.0, 0.0])
        state = state._replace(route=start.route, has_fixed_goal=request.has_goal, fixed_goal=goal)
    if task.drawn_names:
        drawn = task.draw(moment(setup, state)._replace(drawn={}), Random.stream(key, Stream.TASK))
        state = state._replace(drawn=drawn)
    return remember(setup, state, sense(setup, state, moment(setup, state)).present, is_first=True)


def _drawn_plant(setup: Setup, key: Number) -> Plant:
    equations, settings = setup.task.equations, setup.settings
    p = equations.Params(*_with_draws(setup, 0, [*setup.nominal.params], Random.stream(key, Stream.PARAMS)))
    fixed = settings.fixed_substeps
    return Plant(p, when(fixed <= 0, lambda: needed_substeps(equations, p, settings.dt), fixed))


def _with_draws(setup: Setup, offset: int, values: Vector, random: Random) -> Vector:
    """With a draw in place of each value that has one. `offset` is the first's place in `Settings.is_drawn`."""
    settings = setup.settings

    def drawn(index: int) -> Number:
        # Each has its own random number, so that drawing another leaves it as it was.
        first, count = settings.first_segment[offset + index], settings.segment_count[offset + index]
        return sample(setup.lookups.segments, first, count, random.skipped(index).uniform())

    return [when(settings.is_drawn[offset + i], partial(drawn, i), value) for i, value in enumerate(values)]
