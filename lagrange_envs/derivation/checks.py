"""Refuses, by name, the parts of a description that cannot be compiled or have no equations of motion."""

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from lagrange_envs.derivation.choices import WITH_CASES, Choice, with_choices
from lagrange_envs.derivation.mechanism import Expression, Mechanism

SMOOTH = (
    sp.sin, sp.cos, sp.tan, sp.cot, sp.sec, sp.csc, sp.asin, sp.acos, sp.atan, sp.atan2, sp.sinh, sp.cosh, sp.tanh,
    sp.exp, sp.log,
)  # fmt: skip
POSES_CHECKED = 20
POINTS_ON_A_LINE = 200
BISECTIONS = 60
FARTHEST = 1000.0
"""How many times its travel a joint without stops is searched for jumps."""

Floats = NDArray[np.float64]


def check_expression(what: str, expression: Expression, allowed: set[sp.Symbol], mechanism: Mechanism) -> None:
    """It must be a real number, made of the `allowed` symbols and of functions that compile."""
    expression = sp.sympify(expression)
    for symbol in sorted(expression.free_symbols - allowed, key=str):
        if symbol in mechanism.notation:
            raise ValueError(f"{what} may not depend on {symbol}.")
        raise ValueError(f"{what} uses the undeclared symbol {symbol}: make it with mechanism.parameter.")
    if any(part.args[-1].cond != sp.true for part in expression.atoms(sp.Piecewise)):
        raise ValueError(f"{what} has a Piecewise with no value for the remaining case: end it with (value, True).")
    if any(part.free_symbols - set(mechanism.parameters) for part in expression.atoms(sp.Eq, sp.Ne)):
        raise ValueError(
            f"{what} has a case for a single point, by Eq or Ne, which gives no slope there. "
            "Use an interval, such as Abs(x) < 1e-3, and a series within it."
        )
    for part in sp.preorder_traversal(with_choices(expression)):
        if part in (sp.I, sp.nan, sp.zoo, sp.oo, -sp.oo):
            raise ValueError(f"{what} holds {part}, which is not a finite real number.")
        if not part.is_Atom and not isinstance(part, (sp.Add, sp.Mul, sp.Pow, Choice, *SMOOTH)):
            names = ", ".join(function.__name__ for function in (*SMOOTH, *WITH_CASES))
            raise ValueError(
                f"{what} uses {type(part).__name__}, which cannot be compiled. Use arithmetic, powers, {names}."
            )


class Probe:
    """The checks that evaluate a description, at its default parameters or near them.

    If `moving`, a pose goes on with the rates and the inputs.
    """

    def __init__(self, mechanism: Mechanism, moving: bool = False) -> None:
        self._mechanism, self._coordinates = mechanism, mechanism.coordinates
        variables = [(entry.value, entry.range, entry.joint.has_stops) for entry in self._coordinates]
        if moving:
            variables += [(entry.rate, (-entry.speed, entry.speed), False) for entry in self._coordinates]
            variables += [(entry.value, (-entry.limit, entry.limit), True) for entry in mechanism.controls]
        self._q, ranges, self._is_bounded = zip(*variables, strict=True)
        self._p = list(mechanism.parameters)
        self._defaults = np.array([parameter.default for parameter in mechanism.parameters.values()])
        self._low, self._high = np.transpose([self._constants(*ends) for ends in ranges])

    def check_joints(self) -> None:
        for entry in self._coordinates:
            effort = 1 if entry.max_effort is None else entry.max_effort
            damping, friction, effort, speed = self._constants(entry.damping, entry.friction, effort, entry.speed)
            if not (damping >= 0 and friction >= 0 and effort > 0 and speed > 0):
                raise ValueError(
                    f"Joint {entry.joint.name!r} needs damping ≥ 0 and friction ≥ 0, and max_effort and speed > 0."
                )

    def check_controls(self) -> None:
        mechanism = self._mechanism
        sizes = {f"The limit of {each.input.name!r}": each.limit for each in mechanism.controls}
        for each in mechanism.actuators:
            sizes |= {f"The max_force of {each.name!r}": each.max_force, f"The lag of {each.name!r}": each.lag}
        if mechanism.power_limit is not None:
            sizes["power_limit"] = mechanism.power_limit
        for what, size in sizes.items():
            if not self._constants(size)[0] > 0:
                raise ValueError(f"{what} must be positive.")

    def check_monotonic(self, what: str, expression: Expression) -> None:
        """For an expression of one coordinate."""
        poses = np.linspace(self._low, self._high, POINTS_ON_A_LINE)
        changes = np.diff(self._function([expression], self._defaults)(poses)[:, 0])
        if not ((changes > 0).all() or (changes < 0).all()):
            raise ValueError(f"{what} must rise, or fall, all through its joint's stops or travel.")

    def check_forces(self, forces: list[Expression]) -> None:
        self.check_defined("A force", forces)
        rates = [entry.rate for entry in self._coordinates]
        if self._find_jump(forces, rates) is not None or self._jumps_at_rest(forces, np.isin(self._q, rates)):
            raise ValueError(
                "A force jumps as a rate changes, so a joint would chatter where it should stick. "
                "For dry friction use the joint's keyword `friction`, or else smooth the jump, as with tanh."
            )

    def _jumps_at_rest(self, forces: list[Expression], is_rate: NDArray[np.bool_]) -> bool:
        """As v/|v| does, which has no cases."""
        evaluate, poses = self._function(forces, self._defaults), self._poses()[1:]
        ahead, behind, far_ahead, far_behind = (
            evaluate(poses * np.where(is_rate, scale, 1)) for scale in (1e-13, -1e-13, 1e-10, -1e-10)
        )
        near, far = np.abs(ahead - behind), np.abs(far_ahead - far_behind)
        return bool(((np.abs(near - far) < near / 10) & (near > 1e-9 * np.abs(ahead))).any())

    def check_finite(self, what: str, expressions: list[Expression]) -> None:
        poses = self._poses()
        is_wrong = ~np.isfinite(self._function(expressions, self._defaults)(poses)).all(axis=1)
        if is_wrong.any():
            raise ValueError(
                f"{what} is not finite at q = {poses[is_wrong][0].round(3).tolist()}: "
                "give the joints stops or a travel within which it is."
            )

    def check_mass(self, mass: sp.Matrix) -> None:
        self.check_finite("The mass matrix", list(mass))
        poses = self._poses()
        for q, entries in zip(poses, self._function(list(mass), self._defaults)(poses), strict=True):
            values, vectors = np.linalg.eigh(entries.reshape(mass.shape))
            if values[0] <= 1e-12 * values[-1]:
                joint = self._coordinates[np.abs(vectors[:, 0]).argmax()].joint
                raise ValueError(
                    f"The mass matrix is singular at q = {q.round(3).tolist()}: "
                    f"joint {joint.name!r} can move without moving any mass or inertia."
                )

    def check_defined(self, what: str, expressions: list[Expression]) -> None:
        """Somewhere is enough for an energy: a barrier such as −log x keeps the motion there."""
        if not np.isfinite(self._function(expressions, self._defaults)(self._poses())).all(axis=1).any():
            raise ValueError(f"{what} is not a finite real number anywhere in the joints' stops or travel.")

    def check_continuous(self, fault: str, expressions: list[Expression]) -> None:
        """`fault` names a jump in these expressions."""
        if (q := self._find_jump(expressions, self._q)) is not None:
            raise ValueError(
                f"{fault} near q = {(q.round(2) + 0.0).tolist()}, so forces would be infinite there. "
                "Positions may have no kinks, and energies no jumps, whatever the parameters."
            )

    def _find_jump(self, expressions: list[Expression], variables: Sequence[sp.Symbol]) -> Floats | None:
        """Compares the two sides of each border between cases that depends on those variables."""
        gaps = {choice.args[0] for choice in sp.Tuple(*expressions).atoms(Choice) if choice.args[0].has(*variables)}
        if not gaps:
            return None
        # Cases that meet only at the default parameters would come apart when a user sets others.
        nudge = np.random.default_rng(0).uniform(0.01, 0.02, len(self._p))
        p = np.where(self._defaults == 0, nudge, self._defaults * (1 - nudge))
        evaluate = self._function(expressions, p)
        for gap in sorted(gaps, key=str):
            poses, across = self._borders(self._function([gap], p))
            with np.errstate(all="ignore"):
                near, far = (
                    np.abs(evaluate(poses + step * across) - evaluate(poses - step * across)) for step in (1e-11, 1e-8)
                )
                # Only a jump has the same size over both steps: a slope's shrinks, and a pole's grows.
                jumps = ((np.abs(near - far) < near / 10) & (near > 1e-9 * (1 + np.abs(evaluate(poses))))).any(axis=1)
            if jumps.any():
                return min(poses[jumps], key=lambda pose: np.abs(pose).sum())
        return None

    def _borders(self, gap: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
        """Poses (k, n) at which `gap` changes sign along random lines, and a step across each, of the pose's size."""
        random, size = np.random.default_rng(0), len(self._q)
        middle, half = (self._high + self._low) / 2, (self._high - self._low) / 2
        reach = np.repeat(np.geomspace(1, FARTHEST, 10), POSES_CHECKED)[:, None]
        reach = np.where(self._is_bounded, 1, reach)
        ends = middle + half * reach * random.uniform(-1, 1, (2, len(reach), size))
        lines = np.linspace(ends[0], ends[1], POINTS_ON_A_LINE)
        gaps = gap(lines)[..., 0]
        above = gaps > 0
        crosses = (above[:-1] != above[1:]) & np.isfinite(gaps[:-1]) & np.isfinite(gaps[1:])
        start, end, starts_above = lines[:-1][crosses], lines[1:][crosses], above[:-1][crosses][:, None]
        across = (end - start) / np.linalg.norm(end - start, axis=1, keepdims=True)
        for _ in range(BISECTIONS):
            between = (start + end) / 2
            is_before = (gap(between) > 0) == starts_above
            start, end = np.where(is_before, between, start), np.where(is_before, end, between)
        return start, across * (1 + np.linalg.norm(start, axis=1, keepdims=True))

    def _poses(self) -> Floats:
        """(k, n): the pose nearest zero, then random ones."""
        others = np.random.default_rng(0).uniform(self._low, self._high, (POSES_CHECKED, len(self._q)))
        return np.vstack([np.clip(0, self._low, self._high), others])

    def _constants(self, *expressions: Expression) -> Floats:
        return self._function(list(map(with_choices, expressions)), self._defaults)(np.zeros(len(self._q)))

    def _function(self, expressions: list[Expression], p: Floats) -> Callable[[Floats], Floats]:
        """From poses (…, n) to the values (…, len(expressions))."""
        # Numbered symbols, as a parameter may have the name of one of NumPy's functions.
        numbered = {symbol: sp.Symbol(f"x{index}") for index, symbol in enumerate([*self._q, *self._p])}
        own = {"Choice": lambda gap, above, otherwise: np.where(gap > 0, above, otherwise), "Power": np.float_power}
        renamed = [expression.xreplace(numbered) for expression in expressions]
        function = sp.lambdify(list(numbered.values()), renamed, [own, "numpy"], cse=True, docstring_limit=0)

        def evaluate(poses: Floats) -> Floats:
            with np.errstate(all="ignore"):
                values = function(*np.moveaxis(poses, -1, 0), *p)
            return np.stack([np.broadcast_to(value, poses.shape[:-1]) for value in values], axis=-1).astype(float)

        return evaluate
