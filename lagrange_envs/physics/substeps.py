"""How many RK4 steps a control period needs, from the fastest rates that the parameters allow."""

import math
from typing import Any

from lagrange_envs.compiler.control import repeat
from lagrange_envs.ops import Number, ceil, dot, floor, maximum, solve, sqrt, where
from lagrange_envs.physics.equations import Equations, Params, on_all_joints
from lagrange_envs.physics.stops import Stops

MAX_SUBSTEPS = 10_000
SUBSTEPS_PER_RADIAN = 2.0
PROBES = 6
# The largest rate × substep. Damped motion forgets its errors; a swing keeps them, so it gets the least.
DAMPING_LIMIT, EFFORT_LIMIT, SWING_LIMIT = 1.0, 0.25, 0.125


def needed_substeps(equations: Equations, p: Params, dt: Number) -> Number:
    """The count for the worst of a few poses spread over the joint ranges. Infinite where M is singular."""
    joints = equations.JOINTS
    efforts = on_all_joints(equations, equations.effort_limits(p))
    units = [[float(i == j) for j in range(len(joints))] for i in range(len(joints))]

    def probe(carry: Any) -> tuple[Any, Any, Any]:
        number, fastest = carry
        # The first pose is all zeros; the rest fill the space evenly, by irrational strides.
        turns = [number * math.sqrt(i + 2.5) for i in range(len(joints))]
        pose = [
            (turn - floor(turn + 0.5)) * (2.0 if joints[i].slides else math.tau)
            for i, turn in enumerate(turns)
        ]
        q = Stops(equations, p).clipped(pose)
        mass, stiffness = equations.mass_matrix(q, p), equations.stiffness(q, p)
        inverse = [solve(mass, unit) for unit in units]
        mobility = [inverse[i][i] for i in range(len(joints))]

        # Traces bound the largest eigenvalues of M⁻¹B and M⁻¹K.
        rate = dot(mobility, equations.damping(p)) / DAMPING_LIMIT
        squared = abs(sum(dot(row, stiffness[i]) for i, row in enumerate(inverse))) / SWING_LIMIT**2
        for row, joint in zip(inverse, joints, strict=True):
            if not joint.slides:
                squared = maximum(squared, dot([abs(entry) for entry in row], efforts) / EFFORT_LIMIT**2)
        rate = maximum(sqrt(squared), rate)
        for entry in mobility:
            rate = where((entry > 0) & (rate < math.inf), rate, math.inf)
        fastest = maximum(fastest, rate)
        return (number + 1, fastest), number < PROBES - 1, fastest

    return maximum(ceil(repeat(probe, (0.0, 0.0), like=p[0]) * dt), 1.0)
