"""Starts an episode."""

from typing import NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.draws import Random, Stream, next_key
from lagrange_envs.episode.actuation import neutral_action
from lagrange_envs.episode.sensing import moment, sense
from lagrange_envs.episode.state import Plant, Setup, State
from lagrange_envs.ops import Boolean, Number, Vector, minimum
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
    q, qd = halves(when(request.has_state, lambda: request.state, [*start.q, *start.qd]))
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
    state = state._replace(previous_action=neutral_action(state))
    if task.route_size:
        goal: Vector = when(request.has_goal, lambda: request.goal, [0.0, 0.0])
        state = state._replace(route=start.route, has_fixed_goal=request.has_goal, fixed_goal=goal)
    return state, sense(setup, state, moment(setup, state)).observation


def _drawn_plant(setup: Setup, key: Number) -> Plant:
    equations, settings = setup.task.equations, setup.settings

    def drawn(index: int, nominal: Number) -> Number:
        # Each parameter has its own draw, so that randomizing another leaves it as it was.
        random, low, high = (
            Random.stream(key, Stream.PARAMS).skipped(index),
            settings.lowest[index],
            settings.highest[index],
        )
        return when(settings.is_randomized[index], lambda: minimum(random.uniform(low, high), high), nominal)

    p = equations.Params(*(drawn(index, nominal) for index, nominal in enumerate(setup.nominal.params)))
    fixed = settings.fixed_substeps
    return Plant(p, when(fixed <= 0, lambda: needed_substeps(equations, p, settings.dt), fixed))
