"""Where a task wants its system to rest, and what its cost is like near there."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from lagrange_envs.control.designs import Brief
from lagrange_envs.control.models import joint_ranges, middle_pose
from lagrange_envs.physics.equations import actuated_joints
from lagrange_envs.runtime.model import Floats, stacked
from lagrange_envs.tasks import Moment, Task

SAMPLES, POLISHED, SETTLING_STEPS, INPUT_STEPS = 256, 3, 12, 8
STEP = 1e-5
"""Of central differences."""
WIDE_STEP, FLAT = 0.5, 1e-3
"""The cost counts as flat where its curvature is below this share of what differences of that step give."""
CLEARANCE = 1e-6
"""Kept from each stop, in m or rad. On the stop itself a joint is held, and would not answer to feedback."""
LIMIT_SHARE = 0.99
"""How much of a task's limit, such as the rail, may be used."""
BALANCED = 1e-9
"""The force on a free joint that counts as none, as a share of the usual."""
NEGLIGIBLE = 1e-16
"""A cost that counts as none, with weights that sum to 1."""


class OperatingPoint(NamedTuple):
    state: Floats
    """(2n,), at rest."""
    effort: Floats
    """(m,) in SI units: what holds it there."""


def operating_point(brief: Brief) -> OperatingPoint | None:
    """The equilibrium of least cost within the stops and all limits, or None if no equilibrium is found.

    A goal is taken to be at the tip of the middle pose.
    """
    statics = Statics(brief)
    with np.errstate(all="ignore"):
        q = statics.best_pose()
    return None if q is None else OperatingPoint(np.concatenate([q, np.zeros_like(q)]), statics.effort(q))


def cost_curvature(brief: Brief, point: OperatingPoint) -> Floats:
    """H, (2n + m, 2n + m), where the cost grows by dᵀ H d for a deviation d of the state and the effort.

    It is the cost's own, as residuals such as a norm have no slope at zero. Downward curvature counts as none.
    Where it is flat, as in a dead zone, it is measured over a wide step, or nothing would pull towards the point.
    """
    centre = np.concatenate(point)
    steps = STEP * np.concatenate([np.ones_like(point.state), brief.model.effort_limits])
    ahead, aside = np.diag(steps)[:, None], np.diag(steps)

    def cost(shifts: Floats) -> Floats:
        q, qd, effort = np.split(centre + shifts, [len(point.state) // 2, len(point.state)], axis=-1)
        return _cost(brief.task, moment_at(brief, q, qd, effort), brief.weights)

    bends = cost(ahead + aside) - cost(ahead - aside) - cost(aside - ahead) + cost(-ahead - aside)
    curvatures, axes = np.linalg.eigh(bends / 8)
    reach = WIDE_STEP / STEP
    far = reach * axes.T * steps
    with np.errstate(all="ignore"):
        wide = (cost(far) + cost(-far) - 2 * cost(0 * far)) / (2 * reach**2)
    curvatures = np.where(np.isfinite(wide) & (np.abs(curvatures) < FLAT * wide), wide, curvatures)
    return (axes * curvatures.clip(0)) @ axes.T / np.outer(steps, steps)


class Statics:
    """Poses (…, n) at rest, in which inputs hold what they can, and each motor or actuator its own joint's load."""

    def __init__(self, brief: Brief) -> None:
        task, model, weights, _ = self.brief = brief
        self.task, self.model = task, model
        total = sum(weights.values()) or 1.0
        self.weights = {name: weight / total for name, weight in weights.items()}
        self.driven = np.array([joint.driven for joint in model.equations.JOINTS])
        self.free = ~self.driven
        self.free[actuated_joints(model.equations)] = False
        self.low, self.high = (model.joint_limits + np.array([CLEARANCE, -CLEARANCE])).T
        low, high = joint_ranges(model)
        self.samples = np.random.default_rng(0).uniform(low, high, (SAMPLES, len(low)))
        with np.errstate(all="ignore"):
            usual = np.median(np.abs(np.nan_to_num(self.loads(self.samples))), axis=0)
        self.usual_loads = np.where(usual > 0, usual, 1.0)

    def best_pose(self) -> Floats | None:
        """Of poses that are equally good, the middle one wins, and then what a descent from it reaches."""
        middle = middle_pose(self.model)
        if self.merit(middle) < NEGLIGIBLE:
            return middle
        # Where the cost alone is least may lie far outside the ranges that the samples cover.
        wished = self.settle(self.descend(middle, constrained=False))
        if self.merit(wished) < NEGLIGIBLE:
            return wished
        samples = self.settle(self.samples)
        promising = samples[np.lexsort((self.cost(samples), self.violation(samples)))[:POLISHED]]
        starts = np.array([self.settle(middle), wished, *promising])
        poses = np.concatenate([self.settle(np.array([self.descend(start) for start in starts])), starts])
        merits = self.merit(poses)
        if merits.min() == np.inf:
            return None
        return poses[np.isclose(merits, merits.min(), rtol=1e-10, atol=NEGLIGIBLE).argmax()]

    def loads(self, q: Floats) -> Floats:
        """(…, n). Unlike the model's, they are NaN and no error in a pose that the equations do not cover."""
        return stacked(self.model.equations.dynamics(_columns(q), [0.0] * q.shape[-1], self.model.p)[1], q.shape[:-1])

    def balance(self, q: Floats) -> tuple[Floats, Floats]:
        """The least inputs (…, k) that best relieve the free joints, by Gauss–Newton, and the loads that are left."""
        equations, limits = self.model.equations, self.model.effort_limits[self.driven.sum() :]
        loads, shares = self.loads(q), np.zeros((*q.shape[:-1], len(limits)))
        if equations.input_forces is None:
            return shares, loads

        def left(shares: Floats) -> Floats:
            """(…, j, n), from j sets of inputs for each pose."""
            pose = _columns(q[..., None, :])
            forces = equations.input_forces(pose, [0.0] * len(pose), _columns(shares * limits), self.model.p)
            return loads[..., None, :] - stacked(forces, shares.shape[:-1])

        def unbalanced(shares: Floats) -> Floats:
            return np.nan_to_num(left(shares) / self.usual_loads, posinf=0, neginf=0)[..., self.free]

        # The first slopes are over each input's whole limit, as a propeller's or a dead band's is zero at zero.
        slopes = unbalanced(shares[..., None, :] + np.eye(len(limits))) - unbalanced(shares[..., None, :])
        for _ in range(INPUT_STEPS):
            change = unbalanced(shares[..., None, :]) @ np.linalg.pinv(slopes, 1e-8)
            shares = (shares - change[..., 0, :]).clip(-2, 2)
            slopes = _slopes(unbalanced, shares)
        return shares * limits, left(shares[..., None, :])[..., 0, :]

    def effort(self, q: Floats) -> Floats:
        inputs, loads = self.balance(q)
        return np.concatenate([loads[..., self.driven], inputs], axis=-1)

    def imbalance(self, q: Floats) -> Floats:
        """The load that is left on each free joint, as a share of the usual."""
        return (self.balance(q)[1] / self.usual_loads)[..., self.free]

    def cost(self, q: Floats) -> Floats:
        return _cost(self.task, self._moment(q), self.weights)

    def margins(self, q: Floats) -> Floats:
        """(…, k): none is negative in an equilibrium within the efforts' and the task's limits."""
        now = self._moment(q)
        limits = [value / (LIMIT_SHARE * bound) for value, bound in self.task.limits(now)]
        shares, imbalance = stacked([*now.effort, *limits], q.shape[:-1]), self.imbalance(q)
        # An equation for each free joint would be singular where a joint bears no load in any pose.
        return np.concatenate([1 - shares, 1 + shares, BALANCED - imbalance, BALANCED + imbalance], axis=-1)

    def violation(self, q: Floats) -> Floats:
        return (-self.margins(q).min(axis=-1) - 1e-7).clip(0)

    def merit(self, q: Floats) -> Floats:
        """The cost, or infinity for a pose that cannot be held."""
        cost = self.cost(q)
        return np.where((self.violation(q) == 0) & np.isfinite(cost), cost, np.inf)

    def settle(self, poses: Floats) -> Floats:
        """Nearby poses in which the free joints bear no load, by Newton's method."""
        for _ in range(SETTLING_STEPS):
            imbalance = np.nan_to_num(self.imbalance(poses))
            if (np.abs(imbalance) < BALANCED / 1e4).all():
                break
            slopes = np.nan_to_num(_slopes(self.imbalance, poses), posinf=0, neginf=0).swapaxes(-1, -2)
            change = np.linalg.pinv(slopes, 1e-8) @ imbalance[..., None]
            poses = (poses - change[..., 0]).clip(self.low, self.high)
        return poses

    def descend(self, start: Floats, constrained: bool = True) -> Floats:
        """The nearest minimum of the cost within the stops, and if `constrained`, among equilibria."""
        # SLSQP's first step and its tolerance both suit a cost of about one.
        scale = np.maximum(self.cost(start), 1e-6)
        margins = {"type": "ineq", "fun": self.margins, "jac": lambda q: _slopes(self.margins, q).T}
        result = minimize(
            lambda q: self.cost(q) / scale,
            start,
            method="SLSQP",
            jac=lambda q: _slopes(self.cost, q) / scale,
            bounds=list(zip(self.low, self.high, strict=True)),
            constraints=[margins] if constrained else [],
            options={"ftol": 1e-14, "maxiter": 60},
        )
        return result.x if np.isfinite(result.x).all() else start

    def _moment(self, q: Floats) -> Moment:
        return moment_at(self.brief, q, np.zeros_like(q), self.effort(q))


def moment_at(brief: Brief, q: Floats, qd: Floats, effort: Floats) -> Moment:
    task, model, _, drawn = brief
    goal = list(model.tip_position(middle_pose(model))) if task.route_size else []
    return task.moment(model.p, _columns(q), _columns(qd), _columns(effort), goal, [0.0] * len(goal), drawn)


def _cost(task: Task, now: Moment, weights: Mapping[str, float]) -> Floats:
    terms = task.cost_terms(now, [weights[name] for name in task.cost_weights])
    return np.zeros(np.shape(now.q[0])) + sum(terms)


def _columns(array: Floats) -> list[Any]:
    return list(array.transpose(-1, *range(array.ndim - 1)))


def _slopes(function: Callable[[Floats], Floats], q: Floats) -> Floats:
    """(…, n) for a function that gives a number for each pose, or (…, n, k) for one that gives k."""
    shifts = STEP * np.eye(q.shape[-1])
    ahead, behind = function(np.stack([q[..., None, :] + shifts, q[..., None, :] - shifts]))
    return (ahead - behind) / (2 * STEP)
