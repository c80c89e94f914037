"""How a mechanism hangs together. A description does not say, so each joint is moved to see what follows it."""

from cmath import rect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lagrange_envs.physics.equations import Equations, cached_by_equations
from lagrange_envs.physics.parameters import default_values

_POSES, _SHIFT, _NEGLIGIBLE = 4, 0.05, 1e-9
_TURN = 0.1
"""How far a hinge is turned to find its centre, in radians."""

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
    hoist: int | None = None
    """The slide that pays out a cable from it to `point`."""
    beyond: "Axle | None" = None
    """The next hinge, if that lies between it and `point` with no body to mark the spot."""
    fixed: bool = False
    carrier: int | None = None
    """The body that it is mounted on."""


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


def with_joint(q: Sequence[float], joint: int, value: float) -> list[float]:
    return [*q[:joint], value, *q[joint + 1 :]]


def radius_of(equations: Equations, axle: Axle, q: Sequence[float], p: Any) -> tuple[complex, complex]:
    """The axle's centre, and the point that it swings."""

    def swung(q: Sequence[float]) -> complex:
        return radius_of(equations, axle.beyond, q, p)[0] if axle.beyond else places(equations, q, p)[axle.point]

    point = swung(q)
    if not axle.sense:
        return point, point
    chord = swung(with_joint(q, axle.joint, q[axle.joint] + _TURN)) - point
    return point + chord / (1 - rect(1, axle.sense * _TURN)), point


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
        self.axles: list[Axle] = []
        for joint in reversed(range(n)):
            if not self._joints[joint].slides and (axle := self._axle(joint)):
                centres = sampled(lambda q, axle=axle: radius_of(equations, axle, q, p))[0]
                self.axles.insert(0, self._mounted(axle, centres))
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
                beyond = next((axle for axle in self.axles if axle.point == point and axle.sense), None)
                return Axle(joint, point, sense, beyond=beyond)
        return next((Axle(joint, 2 * body, 0) for body, turners in enumerate(self._turners) if joint in turners), None)

    def _mounted(self, axle: Axle, centres: Any) -> Axle:
        movers = _movers(centres)
        axle = axle._replace(fixed=not movers, carrier=self._carrier(movers, axle.point // 2))
        if axle.sense and not axle.beyond:
            for slide in self._slides_of(axle.point):
                outward = (self._places[axle.point] - centres)[:, slide, 1]
                if slide not in movers and _parallel(self._steps(axle.point, slide)[1], outward):
                    return axle._replace(hoist=slide)
        return axle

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
