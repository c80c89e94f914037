"""How many RK4 steps a control period needs, from the fastest rates that the parameters allow."""

import math
from functools import reduce
from typing import Any

from lagrange_envs.compiler.control import loop
from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.errors import check_integer, check_number
from lagrange_envs.ops import Number, Vector, ceil, clip, dot, floor, maximum, minimum, solve, sqrt, where
from lagrange_envs.physics.actuators import response_rates
from lagrange_envs.physics.equations import Equations, Matrix, Params
from lagrange_envs.physics.forces import applied_forces

MAX_SUBSTEPS = 10_000
MIN_DT, MAX_DT = 1e-6, 1.0
PROBES = 6
FARTHEST = 5.0
"""How far from its home, in metres, a slide with a huge range is probed."""
# The largest rate × substep allowed for damping, for driven or damped swings, and for swings that last.
DAMPING_LIMIT, SWING_LIMIT, LASTING_LIMIT = 1.0, 0.3, 0.125
FORGETTING = 1.0
"""The rate of decay, in 1/s, above which a joint sheds its errors before they add up."""


def check_timing(dt: Any, substeps: Any) -> tuple[float, int | None]:
    fixed = None if substeps is None else check_integer("substeps", substeps, 1, MAX_SUBSTEPS)
    return check_number("dt", dt, MIN_DT, MAX_DT), fixed


def needed_substeps(equations: Equations, p: Params, dt: Number) -> Number:
    """The count for the worst of a few poses spread over the joint ranges. Infinite where M is singular."""
    joints, damping = equations.JOINTS, equations.damping(p)
    size = len(joints)

    def probe(carry: Any) -> tuple[Any, Any, Any]:
        number, largest, least = carry
        q = _pose(equations, p, number)
        mass, stiffness = equations.mass_matrix(q, p), equations.stiffness(q, p)
        inverse = [solve(mass, [float(i == j) for j in range(size)]) for i in range(size)]
        mobility = [where(inverse[i][i] > 0, inverse[i][i], math.inf) for i in range(size)]

        # Traces stand in for the largest eigenvalues of M⁻¹B and M⁻¹K.
        decay = dot(mobility, damping) + reduce(maximum, response_rates(equations, q, p))
        swing = abs(sum(map(dot, inverse, stiffness)))
        if equations.passive_forces is not None:
            springs, dampers = (abs(sum(map(dot, inverse, slopes))) for slopes in _force_slopes(equations, q, p))
            swing, decay = swing + springs, maximum(decay, dampers)
        efforts = [abs(force) for force in applied_forces(equations, q, [0.0] * size, equations.effort_limits(p), p)]
        swing = where(swing < math.inf, swing, 0.0)  # a root, such as √x at 0, is infinitely stiff at one point only
        drives = [dot([abs(entry) for entry in inverse[i]], efforts) for i in range(size) if not joints[i].slides]
        largest = list(map(maximum, largest, [decay, swing, reduce(maximum, [0.0, *drives]), *mobility]))
        least = list(map(minimum, least, mobility))
        return (number + 1, largest, least), number < PROBES - 1, (largest, least)

    (decay, swing, drive, *most), least = loop(probe, (0.0, [0.0] * (3 + size), [math.inf] * size))

    # An inertia that changes much with the pose sharpens a swing's peaks.
    sharpness = reduce(maximum, [1.0, *(most[i] / least[i] for i in range(size) if not joints[i].slides)])
    lasts = reduce(minimum, (b * mobility for b, mobility in zip(damping, most, strict=True))) < FORGETTING
    swing = where(lasts, swing * sharpness / LASTING_LIMIT**2, swing / SWING_LIMIT**2)
    rate = maximum(sqrt(maximum(swing, drive / SWING_LIMIT**2)), decay / DAMPING_LIMIT)
    return where(rate + sum(most) < math.inf, maximum(ceil(rate * dt), 1.0), math.inf)


def _force_slopes(equations: Equations, q: Vector, p: Params) -> tuple[Matrix, Matrix]:
    """Of Q at rest, along each coordinate and along each rate. A step at rest shows no error that would reveal them."""
    size = len(q)

    def along(index: int) -> Vector:
        direction = [float(other == index) for other in range(2 * size)]
        return jvp(
            lambda x, p: list(equations.passive_forces(x[:size], x[size:], p)), [*q, *[0.0] * size], direction, p
        )[1]

    return [along(index) for index in range(size)], [along(size + index) for index in range(size)]


def _pose(equations: Equations, p: Params, number: Number) -> Vector:
    """Pose 0 is home, as near zero as the ranges allow. Later ones fill them, ends included, by irrational strides."""
    pose = []
    for index, (joint, (low, high)) in enumerate(zip(equations.JOINTS, equations.joint_ranges(p), strict=True)):
        turn, home = number * math.sqrt(index + 2.5), clip(0.0, low, high)
        span = 2.5 * minimum(maximum(high - home, home - low), FARTHEST) if joint.slides else math.tau
        pose.append(clip(home + (turn - floor(turn + 0.5)) * span, low, high))
    return pose
