"""How a mechanism hangs together. A description does not say, so each joint is moved to see what follows it."""

from cmath import rect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_envs.physics.equations import Equations, cached_by_equations
from lagrange_envs.physics.parameters import default_values

NUDGE = 1e-4
"""How far a joint is moved, in m or rad, to find its direction or its centre."""
_POSES, _SHIFT, _NEGLIGIBLE = 4, 0.05, 1e-9

Joints = frozenset[int]


class Guide(NamedTuple):
    """A slide that leads the place `point` along a rail."""

    joint: int
    point: int
    straight: bool
    fixed: bool
    flies: bool
    """It is one of two free slides of one point, which needs no rail."""


class Axle(NamedTuple):
    """A hinge that swings the place `point`, anticlockwise if `sense` is 1. If it is 0, a body spins about it."""

    joint: int
    point: int
    sense: int
    fixed: bool
    carrier: int | None
    """The body that it is mounted on."""
    hoist: int | None
    """The slide that pays out a cable from it to `point`."""


def evaluated(function: Any, q: Sequence[float], *rest: Any) -> Any:
    try:
        return function(q, *rest)
    except (ArithmeticError, ValueError):  # by Python's quicker floats, in a case of a Piecewise that is not taken
        with np.errstate(all="ignore"):
            return function(list(np.array(q)), *rest)


def places(equations: Equations, q: Sequence[float], p: Any) -> list[complex]:
    """Each body's pivot and centre of mass in turn. The tip counts as a last body."""
    pivots, coms = evaluated(equations.body_points, q, p)
    tip = complex(*evaluated(equations.tip_position, q, p))
    return [*(complex(*point) for pair in zip(pivots, coms, strict=True) for point in pair), tip, tip]


def thrusts(equations: Equations, q: Sequence[float], inputs: Sequence[float], p: Any) -> list[tuple[complex, complex]]:
    """The point and the vector of each, at rest."""
    rows = evaluated(equations.thrusts, q, [0.0] * len(q), inputs, p) if equations.thrusts else ()
    return [(complex(x, y), complex(along_x, along_y)) for x, y, along_x, along_y in rows]


def centre_of_turn(before: Any, after: Any, angle: float) -> Any:
    return before + (after - before) / (1 - rect(1, angle))


class Linkage:
    """The rails and axles of a mechanism at its default parameters, and which body carries what.

    A point is carried by the latest body before it that the same joints move.
    """

    def __init__(self, equations: Equations) -> None:
        self._joints, p = equations.JOINTS, equations.Params(*default_values(equations))
        n, (low, high) = len(self._joints), np.array(equations.joint_ranges(p), float).T
        self._shifts = np.minimum(_SHIFT * (high - low), 1.0)
        middles = low + (high - low) * np.random.default_rng(0).uniform(0.1, 0.9, (_POSES, 1, 1, n))
        poses = middles + np.diag(self._shifts)[:, None] * np.array([-1, 0, 1])[:, None]

        def sampled(function: Any) -> Any:
            """(results, poses, joint that is shifted, back or not or forth)."""
            results = np.array([function(q) for q in poses.reshape(-1, n).tolist()])
            return results.T.reshape(-1, *poses.shape[:-1])

        self._places = sampled(lambda q: places(equations, q, p))
        self._movers = [_movers(place) for place in self._places]
        self._turners: list[Joints] = [frozenset()] * len(equations.BODIES)
        if equations.body_angles:
            self._turners = [_movers(angle) for angle in sampled(lambda q: evaluated(equations.body_angles, q, p))]
        bodies, idle = len(equations.BODIES), [0.0] * len(equations.INPUTS)
        mounts = sampled(lambda q: [point for point, _ in thrusts(equations, q, idle, p)]) if equations.thrusts else []

        self.pivot_carriers = [self._carrier(self._movers[2 * body], body) for body in range(bodies + 1)]
        self.thrust_carriers = [self._carrier(_movers(mount), bodies) for mount in mounts]
        self.turning = [bool(turners) for turners in self._turners]
        self.axles = [axle for joint in range(n) if not self._joints[joint].slides and (axle := self._axle(joint))]
        self.guides = [guide for joint in range(n) if self._joints[joint].slides and (guide := self._guide(joint))]

    def _carrier(self, movers: Joints, before: int) -> int | None:
        for body in reversed(range(before)):
            of_com = self._movers[2 * body + 1]
            if movers and movers in (of_com, of_com | self._turners[body]):
                return body
        return None

    def _first_moved(self, joint: int) -> int | None:
        return next((point for point, movers in enumerate(self._movers) if joint in movers), None)

    def _slides_of(self, point: int) -> list[int]:
        return [index for index, joint in enumerate(self._joints) if joint.slides and self._first_moved(index) == point]

    def _steps(self, point: int, joint: int) -> tuple[Any, Any]:
        back, here, forth = self._places[point, :, joint].T
        return here - back, forth - here

    def _axle(self, joint: int) -> Axle | None:
        point = self._first_moved(joint)
        for sense in (1, -1):
            if point is not None and _agree(*self._steps(point, joint), rect(1, sense * self._shifts[joint])):
                return self._swinging_axle(joint, point, sense)
        for body, turners in enumerate(self._turners):
            if joint in turners:
                return Axle(joint, 2 * body, 0, not self._movers[2 * body], None, None)
        return None

    def _swinging_axle(self, joint: int, point: int, sense: int) -> Axle:
        path = self._places[point, :, joint]
        centres = centre_of_turn(path[:, 1], path[:, 2], sense * self._shifts[joint])
        fixed = bool(np.abs(centres - centres[0]).max() < 1e3 * _NEGLIGIBLE)
        # A slide that points at the centre changes the radius, and no body lies between them.
        outward = path[:, 1] - centres
        radial = [slide for slide in self._slides_of(point) if _parallel(self._steps(point, slide)[1], outward)]
        carrier = None if fixed else self._carrier(self._movers[point] - {joint, *radial}, point // 2)
        return Axle(joint, point, sense, fixed, carrier, radial[0] if radial else None)

    def _guide(self, joint: int) -> Guide | None:
        point = self._first_moved(joint)
        if point is None or any(axle.hoist == joint for axle in self.axles):
            return None
        slides = [self._joints[index] for index in self._slides_of(point)]
        flies = len(slides) > 1 and not any(slide.driven or slide.has_stops for slide in slides)
        if point % 2 and self.pivot_carriers[point // 2 + 1] == point // 2:
            point += 1  # a telescope's end shows its stroke better than its centre of mass does
        return Guide(joint, point, _parallel(*self._steps(point, joint)), self._movers[point] == {joint}, flies)


linkage_of = cached_by_equations(Linkage)


def _movers(samples: Any) -> Joints:
    changes = np.abs(np.diff(samples)) > _NEGLIGIBLE
    return frozenset(np.flatnonzero(changes.any(axis=(0, 2))).tolist())


def _agree(first: Any, second: Any, turn: complex) -> bool:
    return bool(np.allclose(first * turn, second, rtol=1e-6, atol=1e-12))


def _parallel(first: Any, second: Any) -> bool:
    product = first * second.conjugate()
    return bool((np.abs(product.imag) <= 1e-6 * np.abs(product)).all())
