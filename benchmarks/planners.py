"""How long the planners take to decide, and iLQR beside CasADi with IPOPT.

OMP_NUM_THREADS=1 python -m benchmarks.planners
"""

import argparse
import warnings
from typing import Any

import casadi
import numpy as np
from tabulate import tabulate

from lagrange_envs import evaluate
from lagrange_envs.control import Situation
from lagrange_envs.control.designs import Indices
from lagrange_envs.control.ilqr import ILQR
from lagrange_envs.control.kernels import LIMIT_SCALE, SOFT_LIMIT
from lagrange_envs.control.problem import extended
from lagrange_envs.evaluation import Report
from lagrange_envs.physics.equations import on_all_joints
from lagrange_envs.registry import find_system
from lagrange_envs.runtime.model import Floats

warnings.filterwarnings("ignore", r"\s*casadi: a numpy function", FutureWarning)  # np.sin of a symbol is as intended

CART, SYSTEMS = "CartPendulum-v0", ("CartPendulum-v0", "RPRArm-v0", "Excavator-v0")
FIRST_SEED = 1_000_000
# IPOPT's settings for a warm start, and a loose tolerance, which is faster and costs nothing here.
IPOPT: dict[str, Any] = {
    "print_level": 0,
    "sb": "yes",
    "tol": 1e-3,
    "mu_init": 1e-6,
    "warm_start_init_point": "yes",
    "warm_start_bound_push": 1e-6,
    "warm_start_mult_bound_push": 1e-6,
}


class Ipopt(ILQR):
    """iLQR's problem by multiple shooting, warm-started in primal and dual, for a single env without stops.

    It starts each episode from iLQR's first plan, so that it does not lose by a worse local minimum.
    """

    batched = False
    solver: Any = None

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        super().begin_envs(situation, envs)
        problem = self.problems[0]
        self.solver = self.solver or self._build(problem.steps)
        self.bounds = np.tile([np.inf] * problem.size + [1.0] * problem.driven, problem.steps)
        self.multipliers = [np.zeros_like(self.plans[0]), np.zeros((problem.steps, problem.size))]

    def decide(self, situation: Situation) -> Floats:
        of_bounds, of_dynamics = self.multipliers
        guess = {"x0": self.plans[0].ravel(), "lam_x0": of_bounds.ravel(), "lam_g0": of_dynamics.ravel()}
        result = self.solver(**guess, p=situation.state[0], lbx=-self.bounds, ubx=self.bounds, lbg=0, ubg=0)
        knots, *multipliers = (result[name].full().reshape(len(of_bounds), -1) for name in ("x", "lam_x", "lam_g"))
        self.plans, self.multipliers = [knots], [extended(rows, len(rows) + 1)[1:] for rows in multipliers]
        return self.next_efforts()

    def stage(self) -> casadi.Function:
        """From a knot to the next state and the step's cost."""
        model, task, problem = self.model, self.task, self.problems[0]
        equations, n = model.equations, problem.size // 2
        p, knot = equations.Params(*model.values.tolist()), casadi.SX.sym("knot", problem.size + problem.driven)
        state, effort = knot[: 2 * n], casadi.vertsplit(knot[2 * n :] * model.effort_limits)

        def derivative(x: casadi.SX) -> casadi.SX:
            q, qd = casadi.vertsplit(x[:n]), casadi.vertsplit(x[n:])
            return casadi.vertcat(*qd, *equations.accelerations(q, qd, on_all_joints(equations, effort), p))

        h = model.dt / model.substeps
        for _ in range(model.substeps):
            slopes = [derivative(state)]
            for span in (h / 2, h / 2, h):
                slopes.append(derivative(state + span * slopes[-1]))
            state = state + h / 6 * (slopes[0] + 2 * slopes[1] + 2 * slopes[2] + slopes[3])
        now = task.moment(p, casadi.vertsplit(state[:n]), casadi.vertsplit(state[n:]), effort)
        excesses = [casadi.fmax(casadi.fabs(value) / bound - SOFT_LIMIT, 0) for value, bound in task.limits(now)]
        cost = sum(task.cost_terms(now, (problem.scales**2).tolist())) + sum((LIMIT_SCALE * e) ** 2 for e in excesses)
        return casadi.Function("stage", [knot], [state, cost], {"cse": True})

    def _build(self, steps: int) -> Any:
        stage = self.stage()
        knots, start = casadi.SX.sym("knots", stage.size1_in(0), steps), casadi.SX.sym("start", stage.size1_out(0))
        states, costs = stage.map(steps)(knots)
        gaps = knots[: start.numel(), :] - casadi.horzcat(start, states[:, :-1])
        problem = {"x": casadi.vec(knots), "p": start, "f": casadi.sum2(costs), "g": casadi.vec(gaps)}
        return casadi.nlpsol("mpc", "ipopt", problem, {"print_time": False, "calc_lam_p": False, "ipopt": IPOPT})


def timed(id: str, task: str, controller: Any, episodes: int) -> Report:
    return evaluate(id, controller, episodes, FIRST_SEED, timed=episodes, task=task)


def row(report: Report) -> list[Any]:
    figures = [report.summary[name].value for name in ("solved", "cost", "decision_median", "decision_p99")]
    return [f"{report.id} {report.task}", report.controller, len(report.episodes), *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=4, help="of each planner on each task")
    parser.add_argument("--peer-episodes", type=int, default=20, help="of iLQR and of IPOPT on the swing-up")
    arguments = parser.parse_args()
    pair = [timed(CART, "swingup", controller, arguments.peer_episodes) for controller in ("ilqr", Ipopt)]
    others = [
        timed(id, task, name, arguments.episodes)
        for id in SYSTEMS
        for task in find_system(id).tasks
        for name in ("ilqr", "mppi")
        if (task, name) != ("swingup", "ilqr")
    ]
    headers = ("task", "planner", "episodes", "solved", "mean cost", "median (ms)", "99th percentile (ms)")
    print(tabulate(map(row, pair + others), headers, "github", ("", "", "", ".0%", ".5g", ".2f", ".2f")))
    (cost, median, p99), peer = (np.array(row(report)[-3:]) for report in pair)
    print(
        f"\niLQR against IPOPT: {peer[1] / median:.1f} times as fast at the median, {peer[2] / p99:.1f} at the "
        f"99th percentile, at a closed-loop cost that differs by {cost / peer[0] - 1:+.2%}."
    )


if __name__ == "__main__":
    main()
