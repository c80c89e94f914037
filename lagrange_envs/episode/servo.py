"""The servo behind position and velocity actions. It knows the plant, but neither soil nor pushes."""

from collections.abc import Sequence
from typing import Any

from lagrange_envs.ops import Number, Vector, clip, dot, solve, sqrt, wrap
from lagrange_envs.physics.equations import Equations, Params, driven_joints, on_all_joints
from lagrange_envs.physics.vectors import minus, plus, plus_diagonal, scaled, times

LONGEST_TICK = 0.02
# In 1/s. The inner loop halves its error in the longest tick; the outer is critically damped around it.
VELOCITY_GAIN, POSITION_GAIN = 25.0, 6.25
SLOWEST_RATE = 1e-3


def stoppable_speed(error: Number, limit: Number, inertia: Number, damping: Number) -> Number:
    """The speed from which a third of the effort limit, with the damping's help, stops a joint within `error`."""
    return sqrt(abs(error) * limit * (2 / 3) / inertia) + abs(error) * damping / inertia


def friction_to_meet(friction: Any, rate: Any) -> Any:
    """It fades out at the slowest rates, so that efforts do not flip about a target that is all but reached."""
    return friction * clip(rate / SLOWEST_RATE, -1.0, 1.0)


def position_servo(equations: Equations, periodic: Sequence[bool], q: Vector, targets: Vector, p: Params) -> Vector:
    """Velocity targets that close on `targets`, slowly enough to brake with a third of the effort limit."""
    mass, damping, speeds = equations.mass_matrix(q, p), equations.damping(p), []
    for i, target, limit in zip(driven_joints(equations), targets, equations.effort_limits(p), strict=True):
        error = wrap(target - q[i]) if periodic[i] else target - q[i]
        stoppable = stoppable_speed(error, limit, mass[i][i], damping[i])
        speeds.append(clip(POSITION_GAIN * error, -stoppable, stoppable))
    return speeds


def velocity_servo(equations: Equations, q: Vector, qd: Vector, targets: Vector, p: Params, tick: Number) -> Vector:
    """Efforts, not yet limited, that close on velocity `targets` when held for `tick` seconds."""
    driven = driven_joints(equations)
    mass, bias = equations.dynamics(q, qd, p)
    # A driven joint's friction is met the way that it is to go.
    parts = zip(equations.JOINTS, equations.friction(p), on_all_joints(equations, targets), qd, strict=True)
    bias = plus(bias, [friction_to_meet(size, aim if joint.driven else rate) for joint, size, aim, rate in parts])
    # Counting damping as inertia over the tick keeps the loop's gain the same however stiff the joint.
    inertia = plus_diagonal(mass, scaled(equations.damping(p), tick))
    wanted = on_all_joints(equations, scaled(minus(targets, [qd[i] for i in driven]), VELOCITY_GAIN))
    is_driven = [joint.driven for joint in equations.JOINTS]
    passive = solve(inertia, scaled(plus(bias, times(inertia, wanted)), -1.0), is_driven)
    return [bias[i] + dot(inertia[i], plus(wanted, passive)) for i in driven]
