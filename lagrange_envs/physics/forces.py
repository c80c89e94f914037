"""What efforts and pushes do to the joints."""

import math
from typing import NamedTuple

from lagrange_envs.compiler.control import opaque, when
from lagrange_envs.ops import Boolean, Number, Vector, clip
from lagrange_envs.physics.actuators import aims
from lagrange_envs.physics.equations import Equations, Params, inputs_among, on_all_joints
from lagrange_envs.physics.grips import Grip, Mode
from lagrange_envs.physics.vectors import minus, plus, times, transposed


class Push(NamedTuple):
    is_possible: Boolean
    force: Vector
    """On the tip, in newtons."""
    load: Vector = ()
    """A steady force on each joint, if any, such as a controller has estimated."""


NO_PUSH = Push(False, (0.0, 0.0))


def limited(equations: Equations, effort: Vector, p: Params) -> list[Number]:
    return [clip(value, -limit, limit) for value, limit in zip(effort, equations.effort_limits(p), strict=True)]


def steady_forces(equations: Equations, q: Vector, effort: Vector, p: Params, push: Push) -> Vector:
    """The driven joints' efforts, any load, and the push on the tip in that pose."""
    # A zero that folded away would round differently from the env's, which a push may replace.
    forces = [opaque(force) for force in on_all_joints(equations, effort)]
    if push.load:
        forces = plus(forces, push.load)

    def pushed() -> Vector:
        return plus(forces, times(transposed(equations.tip_jacobian(q, p)), push.force))

    return when(push.is_possible, pushed, forces)


def input_forces(equations: Equations, q: Vector, qd: Vector, effort: Vector, p: Params) -> Vector:
    """An actuator's force is not among them, as it suits the load."""
    if equations.input_forces is None:
        return [0.0] * len(q)
    return equations.input_forces(q, qd, inputs_among(equations, effort), p)


def applied_forces(equations: Equations, q: Vector, qd: Vector, effort: Vector, p: Params) -> Vector:
    return plus(on_all_joints(equations, effort), input_forces(equations, q, qd, effort, p))


def smooth_accelerations(equations: Equations, q: Vector, qd: Vector, effort: Vector, p: Params) -> Vector:
    """q̈ without limits of any kind, stops, friction or soil."""
    mass, bias = equations.dynamics(q, qd, p)
    grips = [Grip(aim.joint, aim.acceleration(), -math.inf, math.inf) for aim in aims(equations, q, qd, effort, p)]
    return Mode(grips, [0.0] * len(grips)).solve(mass, minus(applied_forces(equations, q, qd, effort, p), bias))
