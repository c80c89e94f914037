"""What is measured of one episode."""

from collections.abc import Mapping

import numpy as np

from lagrange_envs.episode.rewards import termination_charge
from lagrange_envs.episode.setup import GRACE_SECONDS, HOLD_SECONDS
from lagrange_envs.evaluation.report import Trajectory
from lagrange_envs.physics.equations import Params
from lagrange_envs.runtime.model import Floats
from lagrange_envs.tasks import Task


def measure(
    task: Task, p: Params, weights: Mapping[str, float], trajectory: Trajectory, steps_lost: int | None, drawn
) -> dict[str, float | None]:
    """The metrics that `report.METRICS` describes. `steps_lost` is None unless the episode terminated."""
    times, goals = trajectory.times, trajectory.goals
    goal = () if goals is None else (goals.T, np.gradient(goals, times, axis=0).T)
    q, qd = np.split(trajectory.states.T, 2)
    efforts = np.pad(trajectory.efforts, ((1, 0), (0, 0)))  # none has led to the start
    now = task.moment(p, list(q), list(qd), list(efforts.T), *(list(part) for part in goal or ((), ())), drawn)
    ordered = [weights[name] for name in task.cost_weights]
    costs, fractions = np.asarray(sum(task.cost_terms(now, ordered)))[1:], np.array(now.effort)[:, 1:]
    errors = np.asarray(task.error(now))

    outside = np.flatnonzero(errors >= task.tolerance)
    settled = outside[-1] + 1 if outside.size else 0
    judged_from = GRACE_SECONDS if task.goal_moves else times[-1] - HOLD_SECONDS
    judged = times > min(judged_from, times[-2]) + 1e-9
    return {
        "return": float(trajectory.rewards.sum()),
        "cost": float(costs.sum() + termination_charge(task, p, ordered, costs[-1], steps_lost or 0)),
        "settling_time": float(times[settled]) if steps_lost is None and settled < len(errors) else None,
        "tracking_error": _rms(errors[judged]),
        "effort": _rms(fractions),
        "smoothness": _rms(np.diff(fractions) / times[1]) if len(costs) > 1 else None,
    }


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
