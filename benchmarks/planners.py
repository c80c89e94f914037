"""How long the planners take to decide, and iLQR beside CasADi's Fatrop, which needs a C compiler.

OMP_NUM_THREADS=1 python -m benchmarks.planners
"""

import argparse
import contextlib
import tempfile
import warnings
from pathlib import Path
from typing import Any, ClassVar

import casadi
import numpy as np
from tabulate import tabulate

from docs.sections import replace_section
from lagrange_envs import evaluate
from lagrange_envs.control import Situation
from lagrange_envs.control.designs import Indices
from lagrange_envs.control.ilqr import ILQR
from lagrange_envs.control.kernels import LIMIT_SCALE, SOFT_LIMIT
from lagrange_envs.evaluation import Report
from lagrange_envs.physics.equations import on_all_joints
from lagrange_envs.registry import find_system
from lagrange_envs.runtime.model import Floats

warnings.filterwarnings("ignore", r"\s*casadi: a numpy function", FutureWarning)  # np.sin of a symbol is as intended

CART, SYSTEMS = "CartPendulum-v0", ("CartPendulum-v0", "RPRArm-v0", "Excavator-v0")
FIRST_SEED = 1_000_000
# Generated code, and a loose tolerance, which costs nothing here. Expanding the map over the stages would be slower.
FATROP: dict[str, Any] = {
    "structure_detection": "auto",
    "jit": True,
    "compiler": "shell",
    "jit_options": {"flags": ["-O2", "-march=native"], "cleanup": False},
    "print_time": False,
    "calc_lam_p": False,
    "fatrop": {"print_level": 0, "tol": 1e-3, "mu_init": 1e-4},
}


class Fatrop(ILQR):
    """iLQR's problem by multiple shooting, warm-started, for a single env without stops.

    It starts each episode from iLQR's first plan, so that it does not lose by a worse local minimum.
    """

    batched = False
    solvers: ClassVar[dict[int, Any]] = {}

    def begin_envs(self, situation: Situation, envs: Indices) -> None:
        super().begin_envs(situation, envs)
        problem = self.problems[0]
        if problem.steps not in self.solvers:
            self.solvers[problem.steps] = self._build(problem.steps)
        knot = [np.inf] * problem.size + [1.0] * problem.driven
        self.bounds = np.concatenate([np.tile(knot, problem.steps), knot[: problem.size]])

    def decide(self, situation: Situation) -> Floats:
        plan, size = self.plans[0], self.problems[0].size
        guess = np.concatenate([plan.ravel(), plan[-1, :size]])
        result = self.solvers[len(plan)](
            x0=guess, p=situation.state[0], lbx=-self.bounds, ubx=self.bounds, lbg=0, ubg=0
        )
        self.plans = [result["x"].full()[:-size].reshape(plan.shape)]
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
        size = stage.size1_out(0)
        knots, start = casadi.MX.sym("knots", stage.size1_in(0) * steps + size), casadi.MX.sym("start", size)
        stages = casadi.reshape(knots[:-size], -1, steps)
        states, costs = stage.map(steps)(stages)
        gaps = casadi.horzcat(stages[:size, 1:], knots[-size:]) - states
        # Fatrop finds the stages if the first one's own constraint follows its gap.
        constraints = casadi.vertcat(gaps[:, 0], stages[:size, 0] - start, casadi.vec(gaps[:, 1:]))
        problem = {"x": knots, "p": start, "f": casadi.sum2(costs), "g": constraints}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # it writes its C there
            options = FATROP | {"equality": [True] * constraints.numel(), "jit_cleanup": False}
            return casadi.nlpsol("mpc", "fatrop", problem, options)


def timed(id: str, task: str, controller: Any, episodes: int) -> Report:
    return evaluate(id, controller, episodes, FIRST_SEED, timed=episodes, task=task)


def row(report: Report) -> list[Any]:
    figures = [report.summary[name].value for name in ("solved", "cost", "decision_median", "decision_p99")]
    return [f"{report.id} {report.task}", report.controller, len(report.episodes), *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--episodes", type=int, default=4, help="of each planner on each task")
    parser.add_argument("--peer-episodes", type=int, default=20, help="of iLQR and of Fatrop on the swing-up")
    arguments = parser.parse_args()
    pair = [timed(CART, "swingup", controller, arguments.peer_episodes) for controller in ("ilqr", Fatrop)]
    others = [
        timed(id, task, name, arguments.episodes)
        for id in SYSTEMS
        for task in find_system(id).tasks
        for name in ("ilqr", "mppi")
        if (task, name) != ("swingup", "ilqr")
    ]
    headers = ("task", "planner", "episodes", "solved", "mean cost", "median (ms)", "99th percentile (ms)")
    table = tabulate(map(row, pair + others), headers, "github", ("", "", "", ".0%", ".5g", ".2f", ".2f"))
    (cost, median, p99), peer = (np.array(row(report)[-3:]) for report in pair)
    table += (
        f"\n\niLQR against Fatrop: {peer[1] / median:.1f} times as fast at the median, {peer[2] / p99:.1f} at the "
        f"99th percentile, at a closed-loop cost that differs by {cost / peer[0] - 1:+.2%}."
    )
    replace_section(Path("docs/controllers.md"), "times", table)
    print(table)


if __name__ == "__main__":
    main()
