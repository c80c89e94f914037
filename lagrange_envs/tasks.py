"""What an agent is asked to do. Methods compute with `lagrange_envs.ops`, and are compiled into the step."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from lagrange_envs.draws import Random
from lagrange_envs.ops import Number, Vector, dot, norm, sincos, sqrt
from lagrange_envs.physics.equations import Equations, Params, load_equations
from lagrange_envs.physics.vectors import minus
from lagrange_envs.plain import FrozenDict

__all__ = ["Moment", "Random", "Reach", "Start", "Task", "Track", "away_from_upright"]


class Moment(NamedTuple):
    """One env at one instant, in SI units."""

    p: Params
    q: Vector
    qd: Vector
    tip: Vector
    effort: Vector
    """As a fraction of each limit."""
    goal: Vector = ()
    goal_velocity: Vector = ()
    drawn: Mapping[str, Number] = FrozenDict()
    """What the task's `draw` gave for this episode, by name."""


class Start(NamedTuple):
    q: Vector
    qd: Vector
    route: Vector = ()
    """The `route_size` numbers that fix this episode's goal."""


class Task:
    """A task without a goal point. Subclasses set the constants and define `start`, `residuals` and `error`."""

    duration: ClassVar[float] = 10.0
    tolerance: ClassVar[float]
    cost_weights: ClassVar[Mapping[str, float]]
    route_size: ClassVar[int] = 0
    goal_moves: ClassVar[bool] = False
    goal_features: ClassVar[tuple[str, ...]] = ()
    """Default features beyond the state. Any that reveals the goal has a name that starts with "goal"."""
    drawn_names: ClassVar[tuple[str, ...]] = ()
    """Of the numbers that `draw` gives."""

    def __init__(self, equations: Equations) -> None:
        self.equations = equations

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"equations": self.equations.__name__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, equations=load_equations(state["equations"]))

    def start(self, p: Params, random: Random) -> Start:
        raise NotImplementedError(f"{type(self).__name__} must define start")

    def draw(self, first: Moment, random: Random) -> Vector:
        """A number for each of `drawn_names`, such as an obstacle's place, once the start and the goal are settled."""
        raise NotImplementedError(f"{type(self).__name__} has drawn_names, so it must define draw")

    def residuals(self, now: Moment) -> Mapping[str, Vector]:
        """For each name in `cost_weights`, the numbers whose squares it weighs."""
        raise NotImplementedError(f"{type(self).__name__} must define residuals")

    def error(self, now: Moment) -> Number:
        """What must be below `tolerance`."""
        raise NotImplementedError(f"{type(self).__name__} must define error")

    def limits(self, now: Moment) -> list[tuple[Number, Number]]:
        """(value, bound) pairs. The episode terminates when some |value| exceeds its bound."""
        return []

    def residual_bounds(self, p: Params) -> Mapping[str, Number]:
        """How large each residual's norm gets within `limits`. The quadratic reward charges termination by it."""
        return {}

    def dense_reward(self, now: Moment, cost: Number) -> Number:
        """In [0, 1]. The root keeps a slope far from the goal, where 1/(1 + cost) is flat."""
        return 1 / sqrt(1 + cost)

    def features(self, now: Moment) -> Mapping[str, Mapping[str, Number]]:
        """Further features: name → component label → value."""
        return {}

    def goal(self, route: Vector, time: Number, p: Params) -> Vector:
        return ()

    @property
    def has_goal_mode(self) -> bool:
        """Whether a reward can be given from the tip and the goal alone."""
        return bool(self.route_size) and not self.goal_moves and "distance" in self.cost_weights

    def moment(
        self, p: Params, q: Vector, qd: Vector, effort: Vector, goal: Vector = (), goal_velocity: Vector = (),
        drawn: Vector = (),
    ) -> Moment:  # fmt: skip
        """From an effort in SI units, and `drawn` in the order of `drawn_names`."""
        fractions = [value * (1 / limit) for value, limit in zip(effort, self.equations.effort_limits(p), strict=True)]
        named = dict(zip(self.drawn_names, drawn, strict=True))
        return Moment(p, q, qd, self.equations.tip_position(q, p), fractions, goal, goal_velocity, named)

    def cost_terms(self, now: Moment, weights: Vector) -> list[Number]:
        """Each weighted term, in the order of `cost_weights`, from `weights` in that order."""
        residuals = self.residuals(now)
        if set(residuals) != set(self.cost_weights):
            raise ValueError(f"Residuals {list(residuals)} do not match cost_weights {list(self.cost_weights)}.")
        if bare := [name for name, entries in residuals.items() if not isinstance(entries, list | tuple)]:
            raise ValueError(f"The residual {bare[0]!r} must be a list of numbers, even of one.")
        return [w * dot(residuals[name], residuals[name]) for name, w in zip(self.cost_weights, weights, strict=True)]


class Reach(Task):
    """Bring the tip to a fixed goal, the route's two numbers, and hold it there for the last second."""

    cost_weights: ClassVar[Mapping[str, float]] = {"distance": 400.0, "velocity": 0.05, "effort": 0.05}
    route_size: ClassVar[int] = 2
    goal_features: ClassVar[tuple[str, ...]] = ("goal", "goal_error_local")

    def start(self, p: Params, random: Random) -> Start:
        q = self.random_pose(p, random)
        return Start(q, [0.0] * len(q), self.route(p, random))

    def random_pose(self, p: Params, random: Random) -> Vector:
        return [random.uniform(low, high) for low, high in self.equations.joint_ranges(p)]

    def route(self, p: Params, random: Random) -> Vector:
        """The tip of a random pose, so always within reach."""
        return self.equations.tip_position(self.random_pose(p, random), p)

    def goal(self, route: Vector, time: Number, p: Params) -> Vector:
        return route

    def residuals(self, now: Moment) -> Mapping[str, Vector]:
        return {"distance": minus(now.tip, now.goal), "velocity": now.qd, "effort": now.effort}

    def error(self, now: Moment) -> Number:
        return norm(minus(now.tip, now.goal))

    def features(self, now: Moment) -> Mapping[str, Mapping[str, Number]]:
        """The goal in the world, and in the first link's frame, where policies learn far sooner."""
        sine, cosine = (0.0, 1.0) if self.equations.JOINTS[0].slides else sincos(now.q[0])
        error = minus(now.goal, now.tip)
        vectors = {"goal": now.goal, "goal_error": error, "goal_velocity": now.goal_velocity}
        for name in ("goal_error", "goal_velocity"):
            x, y = vectors[name]
            vectors[f"{name}_local"] = (cosine * x + sine * y, cosine * y - sine * x)
        return {name: {f"{name}_x": x, f"{name}_y": y} for name, (x, y) in vectors.items()}


class Track(Reach):
    """Keep the tip near a moving goal. By default that is the tip of a twin whose joints each swing slowly."""

    goal_moves: ClassVar[bool] = True
    goal_features: ClassVar[tuple[str, ...]] = ("goal", "goal_error_local", "goal_velocity_local")
    frequencies: ClassVar[tuple[float, float]] = (0.4, 1.0)
    """The range of the swings, in rad/s."""

    def __init__(self, equations: Equations) -> None:
        super().__init__(equations)
        if type(self).route is Track.route:
            self.route_size = 4 * len(equations.JOINTS)  # type: ignore[misc]

    def route(self, p: Params, random: Random) -> Vector:
        route = []
        for joint, (low, high) in zip(self.equations.JOINTS, self.equations.joint_ranges(p), strict=True):
            amplitude = random.uniform(0.3, 1.0) * (1.0 if joint.is_free_hinge else 0.4 * (high - low))
            margin = 0.0 if joint.is_free_hinge else amplitude
            centre = random.uniform(low + margin, high - margin)
            route += [centre, amplitude, random.uniform(*self.frequencies), random.uniform(0.0, math.tau)]
        return route

    def goal(self, route: Vector, time: Number, p: Params) -> Vector:
        swings = (route[start : start + 4] for start in range(0, len(route), 4))
        q = [centre + amplitude * sincos(rate * time + phase)[0] for centre, amplitude, rate, phase in swings]
        return self.equations.tip_position(q, p)


def away_from_upright(angle: Number) -> tuple[Any, Any]:
    """A residual for an angle that should be a whole turn: smooth, periodic, and close to θ² when squared."""
    sine, cosine = sincos(angle)
    return sine, 1 - cosine
