"""Pulses of force on the tip, at random or at set times. A new one replaces one under way."""

from typing import NamedTuple

from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.lookup import take
from lagrange_envs.draws import Random, Stream
from lagrange_envs.episode.state import Setup, State
from lagrange_envs.ops import Number, Vector, minimum, sincos, where
from lagrange_envs.physics.vectors import scaled


class Pulses(NamedTuple):
    """These fields of a `State`."""

    push_left: Number
    push_vector: Vector
    push_step: Number
    push_index: Number

    @classmethod
    def of(cls, state: State) -> "Pulses":
        return cls(state.push_left, state.push_vector, state.push_step, state.push_index)


def before_any_push(setup: Setup, state: State) -> State:
    def first() -> Pulses:
        return Pulses(0.0, [0.0, 0.0], take(setup.lookups.push_steps, 0.0), 0.0)

    return state._replace(**when(setup.settings.has_pushes, first, Pulses.of(state))._asdict())


def pushed(setup: Setup, state: State) -> tuple[State, Vector]:
    """The state with its pulses as they are after this step, and the mean force on the tip over it."""
    calm: Vector = (0.0, 0.0)
    pulses, force = when(setup.settings.has_pushes, lambda: _advanced(setup, state), (Pulses.of(state), calm))
    return state._replace(**pulses._asdict()), force


def _advanced(setup: Setup, state: State) -> tuple[Pulses, Vector]:
    dt, random = setup.settings.dt, state.random(Stream.PUSHES)
    # A staggered clock may start past some times. Those pulses come at once, so that the later ones are reached.
    is_timed = (state.push_step > 0) & (state.steps + 1 >= state.push_step)
    pulses = when(
        is_timed | (random.uniform() < state.conditions.push_chance),
        lambda: _begun(setup, state, random),
        Pulses.of(state),
    )
    later = where(pulses.push_left > dt * (1 + 1e-9), pulses.push_left - dt, 0.0)
    return pulses._replace(push_left=later), scaled(pulses.push_vector, minimum(pulses.push_left / dt, 1.0))


def _begun(setup: Setup, state: State, random: Random) -> Pulses:
    conditions, index = state.conditions, state.push_index + 1
    bearing = conditions.push_bearing + conditions.push_spread * random.uniform()
    following = when(state.push_step > 0, lambda: take(setup.lookups.push_steps, index), 0.0)
    return Pulses(conditions.push_duration, scaled(sincos(bearing), conditions.push_force), following, index)
