"""Lagrange's equations for a `Mechanism`: M(q) q̈ + C(q, q̇) q̇ + G(q) + B q̇ = τ + Q(q, q̇, u)."""

from typing import Any

import sympy as sp

from lagrange_envs.derivation.checks import Probe, check_expression
from lagrange_envs.derivation.choices import Choice, with_choices
from lagrange_envs.derivation.expansion import expanded, single_harmonics
from lagrange_envs.derivation.forces import Forces
from lagrange_envs.derivation.mechanism import Expression, Mechanism, point
from lagrange_envs.derivation.powers import differentiable


class Derivation:
    """Every matrix, as sums of single sines and cosines. Raises ValueError if the description cannot work.

    The Lagrangian is `kinetic` + `linear` − `potential`, of degrees 2, 1 and 0 in the rates. So `potential` takes in
    any kinetic energy without rates, and `kinetic` + `potential` is what free motion conserves.
    """

    def __init__(self, mechanism: Mechanism) -> None:
        self.mechanism = mechanism
        self.q = q = [coordinate.value for coordinate in mechanism.coordinates]
        self.qd = qd = [coordinate.rate for coordinate in mechanism.coordinates]
        if not q:
            raise ValueError("The mechanism has no joint: add a hinge or a slide.")
        if mechanism.tip is None:
            raise ValueError("The mechanism has no tip: set `mechanism.tip = point(x, y)`.")
        self.tip_symbols = sp.symbols("tip_x tip_y", real=True, cls=sp.Dummy)
        self.resistance = mechanism.resistance and sp.sympify(mechanism.resistance(*self.tip_symbols))
        self._check_expressions()
        self._probe = probe = Probe(mechanism)
        probe.check_joints()

        self.tip = point(*mechanism.tip).applyfunc(differentiable)
        probe.check_continuous("The tip jumps", list(self.tip))
        probe.check_finite("The tip", list(self.tip))
        self.tip_jacobian = self.tip.jacobian(q)

        kinetic, potential = self._energies()
        rates, at_rest = sp.Matrix(qd), dict.fromkeys(qd, sp.S.Zero)
        self.mass = sp.hessian(kinetic, qd).applyfunc(single_harmonics)
        if self.mass.has(*qd) or any(choice.args[0].has(*qd) for choice in kinetic.atoms(Choice)):
            raise ValueError(
                "The kinetic energy must be a polynomial of degree 2 in the joint rates, ½ q̇ᵀ M(q) q̇ + a(q)ᵀ q̇ + T₀(q)."
            )
        momenta = sp.Matrix([kinetic]).jacobian(qd).T.xreplace(at_rest).applyfunc(single_harmonics)
        probe.check_continuous("The kinetic energy jumps", [*self.mass, *momenta, kinetic.xreplace(at_rest)])
        probe.check_mass(self.mass)
        self.kinetic = expanded(rates.dot(self.mass * rates) / 2)
        self.linear = momenta.dot(rates)
        self.potential = single_harmonics(potential - kinetic.xreplace(at_rest))
        probe.check_defined("The energy", [self.potential, *momenta])

        gyroscopic = momenta.jacobian(q) - momenta.jacobian(q).T
        self.coriolis = sp.Matrix(len(q), len(q), self._coriolis_entry) + gyroscopic
        self.gravity = sp.Matrix([self.potential]).jacobian(q).T
        self.stiffness = self.gravity.jacobian(q)
        self.damping = [with_choices(coordinate.damping) for coordinate in mechanism.coordinates]
        self.bias = (self.coriolis + sp.diag(*self.damping)) * rates + self.gravity
        self.forces = Forces(mechanism, probe)

    def _energies(self) -> tuple[Expression, Expression]:
        """Kinetic and potential as described, the bodies' included."""
        mechanism, rates = self.mechanism, sp.Matrix(self.qd)
        kinetic, potential = differentiable(mechanism.kinetic), differentiable(mechanism.potential)
        self._probe.check_continuous("The potential energy jumps", [potential])
        for body in mechanism.bodies:
            mass, inertia = with_choices(body.mass), with_choices(body.inertia)
            place = sp.Matrix([*body.com, body.angle]).applyfunc(differentiable)
            slopes = place.jacobian(self.q)
            self._probe.check_finite(f"The place of body {body.name!r}", list(place))
            self._probe.check_continuous(f"Body {body.name!r} jumps or turns a corner", [*place[:2], *slopes])
            along_x, along_y, spin = slopes * rates
            kinetic += (mass * (along_x**2 + along_y**2) + inertia * spin**2) / 2
            potential += mass * mechanism.gravity * place[1]
        return kinetic, potential

    def _coriolis_entry(self, i: int, j: int) -> Expression:
        """The sum over k of the Christoffel symbol Γᵢⱼₖ times q̇ₖ."""
        mass, q = self.mass, self.q
        return expanded(
            sp.Add(
                *(
                    (mass[i, j].diff(q[k]) + mass[i, k].diff(q[j]) - mass[j, k].diff(q[i])) * rate / 2
                    for k, rate in enumerate(self.qd)
                )
            )
        )

    def _check_expressions(self) -> None:
        mechanism = self.mechanism
        constants = set(mechanism.parameters)
        positions = constants | set(self.q)
        parts: list[tuple[str, Any, set[sp.Symbol]]] = [
            ("The tip", point(*mechanism.tip), positions),
            ("The kinetic energy", [mechanism.kinetic], positions | set(self.qd)),
            ("The potential energy", [mechanism.potential], positions),
            ("The resistance", [self.resistance or 0], constants | set(self.tip_symbols)),
        ]
        for body in mechanism.bodies:
            parts.append((f"The mass or inertia of body {body.name!r}", (body.mass, body.inertia), constants))
            parts.append((f"Body {body.name!r}", (body.angle, *body.com, *body.pivot), positions))
        for entry in mechanism.coordinates:
            details = (entry.damping, entry.friction, entry.max_effort or 0, *entry.range, entry.speed)
            parts.append((f"Joint {entry.joint.name!r}", details, constants))
        for what, expressions, allowed in parts:
            for expression in expressions:
                check_expression(what, expression, allowed, mechanism)
