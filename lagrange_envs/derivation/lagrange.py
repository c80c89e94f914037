"""Lagrange's equations for a `Mechanism`: M(q) q̈ + C(q, q̇) q̇ + G(q) + B q̇ = τ."""

from typing import Any

import numpy as np
import sympy as sp
from sympy.simplify.fu import TR8

from lagrange_envs.derivation.mechanism import Expression, Mechanism, point

COMPILABLE = (sp.sin, sp.cos, sp.tan, sp.exp, sp.log, sp.Abs, sp.Max, sp.Min, sp.sign, sp.Heaviside)
POSES_CHECKED = 20


class Derivation:
    """Every matrix, as sums of single sines and cosines. Raises ValueError if the description cannot work."""

    def __init__(self, mechanism: Mechanism) -> None:
        self.mechanism = mechanism
        self.q = q = [coordinate.value for coordinate in mechanism.coordinates]
        self.qd = qd = [coordinate.rate for coordinate in mechanism.coordinates]
        if not any(coordinate.joint.driven for coordinate in mechanism.coordinates):
            raise ValueError("No joint is driven: give at least one a max_effort.")
        if mechanism.tip is None:
            raise ValueError("The mechanism has no tip: set `mechanism.tip = point(x, y)`.")
        self.tip = point(*mechanism.tip)
        self.tip_symbols = sp.symbols("tip_x tip_y", real=True, cls=sp.Dummy)
        self.resistance = mechanism.resistance and sp.sympify(mechanism.resistance(*self.tip_symbols))
        self._check_expressions()

        kinetic, potential = mechanism.kinetic, mechanism.potential
        for body in mechanism.bodies:
            velocity = body.com.jacobian(q) * sp.Matrix(qd)
            spin = sp.Matrix([body.angle]).jacobian(q).dot(qd)
            kinetic += (body.mass * velocity.dot(velocity) + body.inertia * spin**2) / 2
            potential += body.mass * mechanism.gravity * body.com[1]

        self.mass = sp.hessian(kinetic, qd).applyfunc(single_harmonics)
        self.potential = single_harmonics(potential)
        self.kinetic = (sp.Matrix(qd).dot(self.mass * sp.Matrix(qd)) / 2).expand()
        self._check_mass(kinetic)

        size = len(q)
        self.coriolis = sp.Matrix(size, size, self._coriolis_entry)
        self.gravity = sp.Matrix([self.potential]).jacobian(q).T
        self.stiffness = self.gravity.jacobian(q).replace(sp.DiracDelta, lambda *_: 0)  # from one-sided springs
        self.damping = [sp.sympify(coordinate.damping) for coordinate in mechanism.coordinates]
        self.bias = (self.coriolis + sp.diag(*self.damping)) * sp.Matrix(qd) + self.gravity
        self.tip_jacobian = self.tip.jacobian(q)
        if self.bias.has(sp.DiracDelta):
            raise ValueError("Forces would be infinite: positions may have no kinks, and energies no jumps.")

    def _coriolis_entry(self, i: int, j: int) -> Expression:
        """The sum over k of the Christoffel symbol Γᵢⱼₖ times q̇ₖ."""
        mass, q = self.mass, self.q
        return sp.Add(
            *(
                (mass[i, j].diff(q[k]) + mass[i, k].diff(q[j]) - mass[j, k].diff(q[i])) * rate / 2
                for k, rate in enumerate(self.qd)
            )
        ).expand()

    def _check_expressions(self) -> None:
        mechanism = self.mechanism
        constants = set(mechanism.parameters)
        positions = constants | set(self.q)
        parts: list[tuple[str, Any, set[sp.Symbol]]] = [
            ("The tip", self.tip, positions),
            ("The kinetic energy", mechanism.kinetic, positions | set(self.qd)),
            ("The potential energy", mechanism.potential, positions),
            ("The resistance", self.resistance or 0, constants | set(self.tip_symbols)),
        ]
        for body in mechanism.bodies:
            parts.append((f"The mass or inertia of body {body.name!r}", (body.mass, body.inertia), constants))
            parts.append((f"Body {body.name!r}", (body.angle, *body.com, *body.pivot), positions))
        for entry in mechanism.coordinates:
            details = (entry.damping, entry.max_effort or 0, *entry.range, entry.speed)
            parts.append((f"Joint {entry.joint.name!r}", details, constants))
        for what, part, allowed in parts:
            expression = sp.sympify(part)
            for symbol in sorted(expression.free_symbols - allowed, key=str):
                if symbol in mechanism.notation:
                    raise ValueError(f"{what} may not depend on {symbol}.")
                raise ValueError(f"{what} uses the undeclared symbol {symbol}: make it with mechanism.parameter.")
            check_compilable(what, expression)

    def _check_mass(self, kinetic: Expression) -> None:
        mechanism = self.mechanism
        defaults = [parameter.default for parameter in mechanism.parameters.values()]
        ranges = [coordinate.range for coordinate in mechanism.coordinates]
        evaluate = sp.lambdify([self.q, self.qd, list(mechanism.parameters)], (self.mass, kinetic, self.kinetic))
        for entry in mechanism.coordinates:
            effort = 1 if entry.max_effort is None else entry.max_effort
            values = sp.Tuple(entry.damping, effort, entry.speed).subs(
                dict(zip(mechanism.parameters, defaults, strict=True))
            )
            if values[0] < 0 or min(values[1:]) <= 0:
                raise ValueError(f"Joint {entry.joint.name!r} needs damping ≥ 0, and max_effort and speed > 0.")
        low, high = np.array(sp.lambdify([list(mechanism.parameters)], ranges)(defaults), float).T
        random = np.random.default_rng(0)
        for q in [np.clip(0, low, high), *random.uniform(low, high, (POSES_CHECKED, len(low)))]:
            with np.errstate(all="ignore"):
                mass, given, quadratic = evaluate(q, random.normal(size=len(q)), defaults)
            if self.mass.has(*self.qd) or abs(given - quadratic) > 1e-9 * abs(given):
                raise ValueError("The kinetic energy must be a quadratic form in the joint rates, ½ q̇ᵀ M(q) q̇.")
            values, vectors = np.linalg.eigh(np.nan_to_num(mass.astype(float)))
            if values[0] <= 1e-12 * values[-1]:
                joint = mechanism.coordinates[np.abs(vectors[:, 0]).argmax()].joint
                raise ValueError(
                    f"The mass matrix is singular at q = {q.round(3).tolist()}: "
                    f"joint {joint.name!r} can move without moving any mass or inertia."
                )


def single_harmonics(expression: Expression) -> Expression:
    """Rewrite products and powers of sines and cosines as sums, so that like terms cancel."""
    expression = sp.expand(sp.nsimplify(expression, rational=True))
    while (rewritten := sp.expand(TR8(expression))) != expression:
        expression = rewritten
    return expression


def check_compilable(what: str, expression: Any) -> None:
    for part in sp.preorder_traversal(sp.Tuple(*expression) if isinstance(expression, sp.MatrixBase) else expression):
        plain = part.is_Atom or isinstance(part, sp.Add | sp.Mul | sp.Pow | sp.Tuple)
        if not plain and not isinstance(part, COMPILABLE):
            names = ", ".join(function.__name__ for function in COMPILABLE)
            raise ValueError(
                f"{what} uses {type(part).__name__}, which cannot be compiled. Use arithmetic, powers, {names}."
            )
