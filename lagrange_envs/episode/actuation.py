"""From an agent's action to motion: clip, delay, turn into an effort, add noise, limit, integrate."""

from lagrange_envs.compiler.control import repeat, when
from lagrange_envs.draws import Stream
from lagrange_envs.episode.periodicity import periodic_joints
from lagrange_envs.episode.pushes import pushed
from lagrange_envs.episode.servo import position_servo, velocity_servo
from lagrange_envs.episode.state import Setup, State
from lagrange_envs.ops import Boolean, Number, Vector, clip, floor, logical_not, where
from lagrange_envs.physics import integrator
from lagrange_envs.physics.equations import Equations, Matrix, Params, driven_joints, effort_count
from lagrange_envs.physics.forces import Push, limited
from lagrange_envs.physics.integrator import Timing
from lagrange_envs.physics.vectors import plus


def action_ranges(equations: Equations, p: Params, kind: str) -> Matrix:
    """(low, high) for each driven joint. A discrete action's levels count as normalized."""
    if kind == "position":
        return [equations.joint_ranges(p)[index] for index in driven_joints(equations)]
    sizes = {"effort": equations.effort_limits(p), "velocity": equations.speed_ranges(p)}
    return [(-size, size) for size in sizes.get(kind, [1.0] * effort_count(equations))]


def is_no_choice(action: Number, choices: Number) -> Boolean:
    """Whether a discrete action is anything but a whole number below `choices`."""
    return logical_not((action >= 0) & (action < choices) & (action == floor(action)))


def neutral_action(state: State) -> Vector:
    """What counts as sent before an episode's first action: no effort, or for a servo, to stay put."""
    return state.held_pose or [0.0] * len(state.effort)


def act(setup: Setup, state: State, action: Vector) -> tuple[State, Vector]:
    """The state with the action taken in, and the command that reaches the actuators in this step."""
    kind = setup.structure.action
    if kind == "discrete":
        action = _levels(action[0], setup.settings.action_levels, len(state.effort))
    else:
        ranges = action_ranges(setup.task.equations, state.plant.params, kind)
        action = [clip(value, low, high) for value, (low, high) in zip(action, ranges, strict=True)]
    state = state._replace(previous_action=action)
    if setup.structure.is_delayed:
        oldest, *waiting = state.queue
        state = state._replace(queue=[*waiting, action])
        action = where(state.steps < setup.settings.action_delay, neutral_action(state), oldest)
    span, size = setup.structure.delay_span, len(action)
    by_age = [*action, *state.late_actions]
    for age in range(1, span + 1):
        action = where(state.extra_delay == age, by_age[age * size : (age + 1) * size], action)
    return state._replace(late_actions=by_age[: span * size]), action


def advance(setup: Setup, state: State, command: Vector) -> State:
    """The state one control period later."""
    equations, settings, kind = setup.task.equations, setup.settings, setup.structure.action
    p, limits = state.plant.params, equations.effort_limits(state.plant.params)
    adapts = settings.fixed_substeps <= 0
    state, force = pushed(setup, state)

    def drive(q: Vector, qd: Vector, wanted: Vector, timing: Timing) -> tuple[Vector, Vector, Vector]:
        noisy = when(settings.has_action_noise, lambda: plus(wanted, _noise(state, limits)), wanted)
        effort = limited(equations, noisy, p)
        return *integrator.advance(equations, q, qd, effort, p, timing, Push(settings.has_pushes, force)), effort

    def servo_tick(carry: tuple[Vector, Vector, Vector]) -> tuple[Vector, Vector, Vector]:
        (q, qd, mean), share = carry, 1 / settings.ticks
        timing = Timing(settings.dt * share, state.plant.substeps * share, adapts)
        speeds = (
            position_servo(equations, periodic_joints(setup.task), q, command, p) if kind == "position" else command
        )
        q, qd, effort = drive(q, qd, velocity_servo(equations, q, qd, speeds, p, timing.dt), timing)
        return q, qd, plus(mean, effort, share)

    if kind in ("position", "velocity"):
        q, qd, effort = repeat(settings.ticks, servo_tick, (state.q, state.qd, [0.0] * len(limits)))
    else:
        wanted = command if kind == "effort" else [limit * part for limit, part in zip(limits, command, strict=True)]
        timing = Timing(settings.dt, state.plant.substeps, adapts)
        q, qd, effort = drive(state.q, state.qd, wanted, timing)
    return state._replace(q=q, qd=qd, effort=effort, steps=state.steps + 1)


def _levels(index: Number, levels: Number, joints: int) -> Vector:
    """Each joint's level in [−1, 1]. The first joint's is the index's leading digit."""
    digits: list[Number] = []
    for _ in range(joints - 1):
        rest = floor(index / levels)
        index, digits = rest, [index - rest * levels, *digits]
    return [(2 * digit - (levels - 1)) / (levels - 1) for digit in (index, *digits)]


def _noise(state: State, limits: Vector) -> Vector:
    draws = state.random(Stream.ACTUATORS).normals(len(limits))
    return [state.conditions.action_noise * limit * draw for limit, draw in zip(limits, draws, strict=True)]
