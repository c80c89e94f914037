"""The energy that the actuators put in."""

from lagrange_envs.ops import Number, Vector, dot, maximum
from lagrange_envs.physics import soil
from lagrange_envs.physics.equations import Equations, Params, actuated_joints, driven_joints, inputs_among
from lagrange_envs.physics.forces import applied_forces, input_forces
from lagrange_envs.physics.formulas import halves
from lagrange_envs.physics.vectors import minus, plus, scaled, times


def step_work(equations: Equations, p: Params, before: Vector, after: Vector, effort: Vector, dt: Number) -> Number:
    """In joules, between two states that are a step apart. Each motor counts alone, and earns nothing by braking.

    Forces that change in a step, as those of inputs and linear actuators do, are taken in its middle.
    """
    (q, qd), (shift, gained) = halves(scaled(plus(before, after), 0.5)), halves(minus(after, before))
    parts = [force * shift[i] for i, force in zip(driven_joints(equations), effort, strict=False)]
    of_inputs, inputs = dot(input_forces(equations, q, qd, effort, p), shift), inputs_among(equations, effort)
    if equations.thrusts is not None:  # each counts alone, and with its offset, which the inputs' forces leave out
        first, last = (equations.thrusts(*halves(state), inputs, p) for state in (before, after))
        acting, idle = (equations.thrusts(q, qd, values, p) for values in (inputs, [0.0] * len(inputs)))
        for start, end, thrust, offset in zip(first, last, acting, idle, strict=True):
            way = minus(end[:2], start[:2])
            parts.append(dot(thrust[2:], way))
            of_inputs = of_inputs - dot(minus(thrust[2:], offset[2:]), way)
    parts.append(of_inputs)
    if actuated := actuated_joints(equations):
        mass, bias = equations.dynamics(q, qd, p)
        helping = plus(applied_forces(equations, q, qd, effort, p), soil.sliding_forces(equations, q, qd, p))
        needed, friction = minus(plus(bias, times(mass, gained), 1 / dt), helping), equations.friction(p)
        parts += [needed[i] * shift[i] + friction[i] * abs(shift[i]) for i in actuated]
    return sum((maximum(part, 0.0) for part in parts), 0.0)
