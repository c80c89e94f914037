"""The forces of a description that come from no energy: Q(q, q̇, u), and the actuators."""

import sympy as sp

from lagrange_envs.derivation.checks import Probe, check_expression
from lagrange_envs.derivation.choices import with_choices
from lagrange_envs.derivation.expansion import expanded, single_harmonics
from lagrange_envs.derivation.mechanism import Actuator, Expression, Mechanism
from lagrange_envs.derivation.powers import differentiable


class Forces:
    """Q is `passive`, which is what acts when all inputs are zero, plus `active`. Raises ValueError as `Derivation`."""

    def __init__(self, mechanism: Mechanism, probe: Probe) -> None:
        self._mechanism = mechanism
        q, qd = [entry.value for entry in mechanism.coordinates], [entry.rate for entry in mechanism.coordinates]
        self.inputs = [control.value for control in mechanism.controls]
        self._check_expressions(q, qd)
        probe.check_controls()
        for actuator in mechanism.actuators:
            _check_actuator(actuator, probe)

        total = sp.Matrix([with_choices(mechanism.forces.get(value, 0)) for value in q])
        for force in mechanism.point_forces:
            slopes = force.point.applyfunc(differentiable).jacobian(q)
            total += (slopes.T * force.vector.applyfunc(with_choices)).applyfunc(single_harmonics)
        self.total = total
        self.passive = total.xreplace(dict.fromkeys(self.inputs, sp.S.Zero))
        if self.passive.has(sp.nan, sp.zoo):
            raise ValueError("A force is not finite when the inputs are zero.")
        self.active = (total - self.passive).applyfunc(expanded)
        if not total.is_zero_matrix:
            Probe(mechanism, moving=True).check_forces(list(total))
        for control in mechanism.controls:
            if control.input.joint is None and not self.active.has(control.value):
                raise ValueError(f"The input {control.input.name!r} moves nothing: use it in a force.")

        variables = (*q, *qd, *self.inputs)
        self.damping = [-_coefficient(force, rate, variables) for force, rate in zip(self.passive, qd, strict=True)]
        """For each joint, what of Q acts as its viscous damping, such as a motor's back EMF."""
        matrix = sp.Matrix(
            len(q), len(self.inputs), lambda i, j: _coefficient(self.active[i], self.inputs[j], variables)
        )
        is_constant = self.inputs and (self.active - matrix * sp.Matrix(self.inputs)).applyfunc(expanded).is_zero_matrix
        self.matrix = matrix if is_constant and not mechanism.actuators else None
        """B, if the inputs' forces are B u whatever the state."""

    def _check_expressions(self, q: list[sp.Symbol], qd: list[sp.Symbol]) -> None:
        mechanism, constants = self._mechanism, set(self._mechanism.parameters)
        speeds = {control.value for control in mechanism.controls if control.input.joint is not None}
        anything = constants | {*q, *qd, *self.inputs} - speeds
        parts = [(f"The force on {value}", [force], anything) for value, force in mechanism.forces.items()]
        for force in mechanism.point_forces:
            parts += [
                ("A force's point", force.point, constants | set(q)),
                ("A force's vector", force.vector, anything),
            ]
        parts += [(f"The limit of {each.input.name!r}", [each.limit], constants) for each in mechanism.controls]
        for each in mechanism.actuators:
            parts.append((f"The length of actuator {each.name!r}", [each.length], constants | {each.coordinate}))
            parts.append((f"Actuator {each.name!r}", [each.max_force, each.lag], constants))
        if mechanism.power_limit is not None:
            if not mechanism.actuators:
                raise ValueError("power_limit is shared by actuators, and the mechanism has none.")
            parts.append(("power_limit", [mechanism.power_limit], constants))
        for what, expressions, allowed in parts:
            for expression in expressions:
                check_expression(what, expression, allowed, mechanism)


def _check_actuator(actuator: Actuator, probe: Probe) -> None:
    length, what = differentiable(actuator.length), f"The length of actuator {actuator.name!r}"
    probe.check_finite(what, [length])
    probe.check_continuous(f"{what} jumps or turns a corner", [length, length.diff(actuator.coordinate)])
    probe.check_monotonic(what, length)


def _coefficient(expression: Expression, symbol: sp.Symbol, variables: tuple[sp.Symbol, ...]) -> Expression:
    """The sum of the constants c in its terms of the form c · symbol."""
    split = (term.as_independent(*variables, as_Add=False) for term in sp.Add.make_args(expanded(expression)))
    return sp.Add(*(constant for constant, rest in split if rest == symbol))
