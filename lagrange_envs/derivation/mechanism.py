"""The description of a planar mechanism, as its author writes it."""

import keyword
import math
import unicodedata
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import Any

import sympy as sp

from lagrange_envs.errors import check_choice
from lagrange_envs.physics.equations import Input, Joint, Parameter
from lagrange_envs.physics.parameters import check_value

Expression = Any
"""A SymPy expression or a number."""


def point(x: Expression, y: Expression) -> sp.Matrix:
    return sp.Matrix([x, y])


def direction(angle: Expression) -> sp.Matrix:
    """The unit vector at `angle` anticlockwise from +x."""
    return point(sp.cos(angle), sp.sin(angle))


@dataclass(frozen=True)
class Coordinate:
    joint: Joint
    value: sp.Symbol
    rate: sp.Symbol
    damping: Expression
    friction: Expression
    max_effort: Expression
    range: tuple[Expression, Expression]
    speed: Expression


@dataclass(frozen=True)
class Control:
    input: Input
    value: sp.Symbol
    limit: Expression


@dataclass(frozen=True)
class Actuator:
    name: str
    coordinate: sp.Symbol
    length: Expression
    max_force: Expression
    lag: Expression


@dataclass(frozen=True)
class PointForce:
    point: sp.Matrix
    vector: sp.Matrix


@dataclass(frozen=True)
class Body:
    name: str
    mass: Expression
    inertia: Expression
    angle: Expression
    pivot: sp.Matrix
    com: sp.Matrix


class Mechanism:
    """Parameters, joints, bodies or energies, and forces, in SI units with x right and y up.

    Set `tip` to the point that tasks, pushes and soil act on. `gravity` is a parameter from the start.
    """

    def __init__(self, first_index: int = 1, mass_letter: str = "M") -> None:
        """The arguments only set the notation of the reference: the first entry of M is M₁₁ by default."""
        self.first_index, self.mass_letter = first_index, mass_letter
        self.parameters: dict[sp.Symbol, Parameter] = {}
        self.notation: dict[sp.Symbol, str] = {}
        self.coordinates: list[Coordinate] = []
        self.bodies: list[Body] = []
        self.controls: list[Control] = []
        self.actuators: list[Actuator] = []
        self.forces: dict[sp.Symbol, Expression] = {}
        self.point_forces: list[PointForce] = []
        self.kinetic: Expression = sp.S.Zero
        self.potential: Expression = sp.S.Zero
        self.tip: Any = None
        self.resistance: Callable[[Expression, Expression], Expression] | None = None
        """Optional: the largest force (N) with which a medium opposes the motion of a tip at (x, y)."""
        self.power_limit: Expression = None
        """Optional: the most mechanical power (W) that all the actuators deliver together."""
        self.gravity = self.parameter("gravity", 9.81, "m/s²", "any", symbol="g")

    def parameter(
        self,
        name: str,
        default: float,
        unit: str,
        sign: str = "positive",
        *,
        maximum: float | None = None,
        symbol: str | None = None,
        optional: bool = False,
    ) -> sp.Symbol:
        """Declare a number that users may set. `sign` is "positive", "nonnegative" or "any".

        An `optional` one is listed after the others, and is in the `params` observation only of an env that was made
        with it in `params` or `randomize`.
        """
        _check_field_name(name)
        largest = None if maximum in (None, math.inf) else float(maximum)
        declared = Parameter(name, float(default), unit, check_choice("sign", sign, SIGNS), largest, bool(optional))
        check_value(declared, default)
        variable = self._declare(name, symbol)
        self.parameters[variable] = declared
        self.parameters = dict(sorted(self.parameters.items(), key=lambda entry: entry[1].optional))
        return variable

    def hinge(self, name: str, **details: Any) -> sp.Symbol:
        """Add a turning joint and return its angle. Keywords: see `slide`."""
        return self._joint(name, False, **details)

    def slide(self, name: str, **details: Any) -> sp.Symbol:
        """Add a sliding joint and return its position.

        Keywords, each a number or an expression of parameters: viscous `damping`; Coulomb `friction`;
        `max_effort`, which makes the joint driven; `stops`, the (low, high) that it cannot pass; `travel`, the
        (low, high) that position targets and planners keep to where there are no stops; `speed`, the range of
        velocity targets. `symbol` is its letter in the reference.
        """
        return self._joint(name, True, **details)

    def rate(self, coordinate: sp.Symbol) -> sp.Symbol:
        """The time derivative of a joint's angle or position, for writing kinetic energy and forces."""
        return self.coordinates[self._index(coordinate)].rate

    def velocity(self, position: Any) -> Expression:
        """The time derivative of a point, or of any expression of the coordinates, such as a tendon's length."""
        if isinstance(position, tuple | list):
            position = point(*position)
        position = sp.sympify(position)
        return sum((position.diff(entry.value) * entry.rate for entry in self.coordinates), 0 * position)

    def input(self, name: str, limit: Expression, unit: str, *, symbol: str | None = None) -> sp.Symbol:
        """Declare a control in [−limit, limit] that is no joint's effort, for use in forces: a voltage, a thrust."""
        return self._control(Input(name, unit), limit, symbol)

    def actuator(
        self,
        name: str,
        coordinate: sp.Symbol,
        *,
        length: Expression,
        max_speed: Expression,
        max_force: Expression,
        lag: Expression = 0.02,
    ) -> None:
        """Add a linear actuator whose `length` follows one joint, and an input: its speed, in the joint's direction.

        Whatever the load, its speed closes on that input with the time constant `lag` (s), as long as that takes
        no more than `max_force` (N) and its share of `power_limit`.
        """
        joint = self._index(coordinate)
        if any(other.coordinate == coordinate for other in self.actuators):
            raise ValueError(f"{coordinate} has an actuator already.")
        self._control(Input(name, "m/s", joint), max_speed, None)
        self.actuators.append(Actuator(name, coordinate, length, max_force, lag))

    def add_force(self, coordinate: sp.Symbol, expression: Expression) -> None:
        """Add a generalised force on a joint (N or N m), from coordinates, rates, inputs and parameters."""
        self._index(coordinate)
        self.forces[coordinate] = self.forces.get(coordinate, sp.S.Zero) + _scalar("A force on a joint", expression)

    def add_point_force(self, point: Any, vector: Any) -> None:
        """Add a force (x, y) in newtons, from the same symbols, that acts at a point."""
        self.point_forces.append(PointForce(_planar("A force's point", point), _planar("A force's vector", vector)))

    def body(
        self,
        name: str,
        *,
        mass: Expression,
        com: Any,
        inertia: Expression = 0,
        angle: Expression = 0,
        pivot: Any = None,
    ) -> None:
        """Add a rigid body with its centre of mass at `com` and `inertia` about it. `pivot` is for drawing."""
        if any(body.name == name for body in self.bodies):
            raise ValueError(f"Body {name!r} is declared twice.")
        self.bodies.append(Body(name, mass, inertia, angle, point(*(com if pivot is None else pivot)), point(*com)))

    def add_energy(self, kinetic: Expression = 0, potential: Expression = 0) -> None:
        """Add to the Lagrangian directly, in place of bodies or beside them: a spring, a rotor's inertia."""
        self.kinetic += kinetic
        self.potential += potential

    def _joint(
        self,
        name: str,
        slides: bool,
        damping: Expression = 0,
        friction: Expression = 0,
        max_effort: Expression = None,
        stops: tuple[Expression, Expression] | None = None,
        travel: tuple[Expression, Expression] | None = None,
        speed: Expression = 5,
        symbol: str | None = None,
    ) -> sp.Symbol:
        _check_name(name)
        if any(control.input.name == name for control in self.controls):
            raise ValueError(f"{name!r} is declared twice.")
        joint = Joint(name, slides, max_effort is not None, stops is not None, not sp.sympify(friction).is_zero)
        letter = symbol or f"q{subscript(self.first_index + len(self.coordinates))}"
        value = self._declare(joint.coordinate, letter)
        rate = self._declare(f"{name}_velocity", f"{letter[0]}\N{COMBINING DOT ABOVE}{letter[1:]}")
        span = stops or travel or ((-1, 1) if slides else (-sp.pi, sp.pi))
        self.coordinates.append(Coordinate(joint, value, rate, damping, friction, max_effort, span, speed))
        return value

    def _control(self, declared: Input, limit: Expression, symbol: str | None) -> sp.Symbol:
        _check_name(declared.name)
        if not isinstance(declared.unit, str):
            raise ValueError(f"The unit of {declared.name!r} must be text, such as 'V', not {declared.unit!r}.")
        if any(entry.joint.name == declared.name for entry in self.coordinates):
            raise ValueError(f"{declared.name!r} is declared twice.")
        value = self._declare(declared.name, symbol)
        self.controls.append(Control(declared, value, _scalar(f"The limit of {declared.name!r}", limit)))
        return value

    def _index(self, coordinate: Any) -> int:
        for index, entry in enumerate(self.coordinates):
            if entry.value == coordinate:
                return index
        raise ValueError(f"{coordinate!r} is no joint's coordinate: pass what `hinge` or `slide` returned.")

    def _declare(self, name: str, symbol: str | None) -> sp.Symbol:
        variable = sp.Symbol(name, real=True)
        if variable in self.notation:
            raise ValueError(f"{name!r} is declared twice.")
        self.notation[variable] = symbol or name
        return variable


SIGNS = ("positive", "nonnegative", "any")


def _scalar(what: str, value: Any) -> Expression:
    expression = None if isinstance(value, str) else sp.sympify(value)
    if not isinstance(expression, sp.Expr) or expression.is_Matrix:
        raise ValueError(f"{what} must be one number or expression, not {value!r}.")
    return expression


def _planar(what: str, value: Any) -> sp.Matrix:
    if not isinstance(value, Sized) or len(value) != 2:
        raise ValueError(f"{what} must be (x, y), not {value!r}.")
    return point(*(_scalar(what, entry) for entry in value))  # type: ignore[attr-defined]


def _check_name(name: str) -> None:
    if not isinstance(name, str) or not name.isidentifier() or name.startswith("_"):
        raise ValueError(f"{name!r} cannot be a name: start with a letter, and go on with letters, digits and _.")


def _check_field_name(name: str) -> None:
    """Equations and tasks read a parameter as `p.name`, so Python must take the name as it is."""
    _check_name(name)
    if keyword.iskeyword(name):
        raise ValueError(f"{name!r} cannot name a parameter, as it is a Python keyword. Use {name + '_'!r}.")
    if (plain := unicodedata.normalize("NFKC", name)) != name:
        raise ValueError(
            f"{name!r} cannot name a parameter, as Python reads it as other characters, {plain!r} ({plain!a}). "
            f"Use those or a word, and symbol={name!r} for the reference."
        )


def subscript(number: int | str) -> str:
    return str(number).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"))
