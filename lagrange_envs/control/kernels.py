"""The planners' compiled loops, around the env's own step and the task's own residuals.

A *knot* is a state followed by the efforts that act from it, as fractions of their limits. A step's *target*
is the goal and its velocity at the step's end.
"""

import itertools
from typing import Any, NamedTuple

from lagrange_envs.compiler.arguments import Argument, Array, Carried, StepIndex
from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.compiler.graph import Graph
from lagrange_envs.compiler.kernel import Kernel
from lagrange_envs.episode.features import moment_of
from lagrange_envs.episode.fingerprint import cached_by_task
from lagrange_envs.ops import Number, Vector, clip, dot, maximum, where
from lagrange_envs.physics.equations import effort_count
from lagrange_envs.physics.formulas import Formulas, halves
from lagrange_envs.physics.vectors import minus, plus, scaled, times
from lagrange_envs.runtime.model_kernels import WIDTH, Names, along, formulas_in, model_layout
from lagrange_envs.tasks import Moment, Task

TARGET = 4
SOFT_LIMIT, LIMIT_SCALE = 0.85, 50.0
"""Past this share of a task's limit, such as the rail, the excess is a residual with this scale."""
DIVERGED = 1e300


class Context(NamedTuple):
    """What is the same all along a plan. Kernels take it end to end."""

    scales: Vector
    """The roots of the cost weights."""
    load: Vector
    drawn: Vector
    excused: Vector
    """For each residual, the part that the load forces on it, which is not counted."""

    @classmethod
    def of(cls, task: Task, numbers: Vector) -> "Context":
        ends = itertools.accumulate(map(len, (task.cost_weights, task.equations.JOINTS, task.drawn_names)))
        return cls(*(numbers[start:end] for start, end in itertools.pairwise([0, *ends, None])))


def context_size(task: Task) -> int:
    joints = len(task.equations.JOINTS)
    return len(task.cost_weights) + joints + len(task.drawn_names) + output_count(task) - 2 * joints


def planned_residuals(task: Task, now: Moment, scales: Vector) -> list[Number]:
    """The numbers whose squares sum to what planners minimise: the task's cost, and a penalty near its limits."""
    named = task.residuals(now)
    weighted = [scaled(named[name], scale) for name, scale in zip(task.cost_weights, scales, strict=True)]
    excesses = [maximum(abs(value) / bound - SOFT_LIMIT, 0.0) for value, bound in task.limits(now)]
    return [*(entry for entries in weighted for entry in entries), *scaled(excesses, LIMIT_SCALE)]


def stage(task: Task, formulas: Formulas, knot: Vector, target: Vector, context: Vector) -> tuple[Moment, Vector]:
    """The moment that one step from a knot ends in, and its residuals."""
    size, limits = 2 * len(task.equations.JOINTS), task.equations.effort_limits(formulas.p)
    scales, load, drawn, excused = Context.of(task, context)
    effort = [share * limit for share, limit in zip(knot[size:], limits, strict=True)]
    q, qd = halves(formulas.step_under(knot[:size], effort, load))
    goal, velocity = halves(target if task.route_size else ())
    now = task.moment(formulas.p, q, qd, effort, goal, velocity, drawn)
    return now, minus(planned_residuals(task, now, scales), excused)


@cached_by_task
def output_count(task: Task) -> int:
    """Of a step's next state and `planned_residuals` together."""
    with Graph().recording() as graph:
        x = graph.input("anything")
        residuals = planned_residuals(task, moment_of(task, x), [x] * len(task.cost_weights))
    return 2 * len(task.equations.JOINTS) + len(residuals)


@cached_by_task
def trial_kernel(task: Task, unused: Names) -> Kernel:
    """Plays a plan from `start`, once for each row of `changes` to its efforts, under feedback by `gains`.

    Fills the knots that each `tried`, and its `results`: the cost, and the largest and the last of the task's errors.
    """
    size, m = 2 * len(task.equations.JOINTS), effort_count(task.equations)

    def trials(
        model: Any, context: Vector, targets: Vector, knots: Vector, start: Vector, gains: Vector, changes: Vector,
        current: Vector, totals: Vector, step: Number, **outputs: Any,
    ) -> dict[str, Any]:  # fmt: skip
        state, gain = where(step == 0, start, current), [gains[row * size : (row + 1) * size] for row in range(m)]
        wanted = plus(plus(knots[size:], changes), times(gain, minus(state, knots[:size])))
        knot = [*state, *(clip(share, -1.0, 1.0) for share in wanted)]
        now, residuals = stage(task, formulas_in(task.equations, model, unused), knot, targets, context)
        error = task.error(now)
        totals = [totals[0] + dot(residuals, residuals), maximum(totals[1], error)]
        # A trial that diverged must lose every comparison, which NaN would not.
        results = where(totals[0] < DIVERGED, [*totals, error], [DIVERGED] * 3)
        return {"tried": knot, "current": [*now.q, *now.qd], "totals": totals, "results": results}

    arguments: dict[str, Argument] = {
        "model": model_layout(task.equations),
        "context": Array(context_size(task), per_env=False),
        "targets": Array(TARGET, per_env=False, per_step=True),
        "knots": Array(size + m, per_env=False, per_step=True),
        "start": Array(size, per_env=False),
        "gains": Array(m * size, per_env=False, per_step=True),
        "changes": Array(m, per_step=True),
        "tried": Array(size + m, per_step=True),
        "results": Array(3),
        "current": Carried(size),
        "totals": Carried(2),
        "step": StepIndex(),
    }
    return Kernel("trials", trials, arguments, WIDTH)


@cached_by_task
def expansion_kernel(task: Task, unused: Names) -> Kernel:
    """For each knot, the `values` of the next state and the residuals, and their `slopes` along each of its entries."""
    size = 2 * len(task.equations.JOINTS) + effort_count(task.equations)

    def expansion(
        model: Any, context: Vector, targets: Vector, knots: Vector, direction: Number, **outputs: Any
    ) -> dict[str, Any]:
        def results(knot: Vector, model: Any, context: Vector, targets: Vector) -> Vector:
            now, residuals = stage(task, formulas_in(task.equations, model, unused), knot, targets, context)
            return [*now.q, *now.qd, *residuals]

        values, slopes = jvp(results, knots, along(direction, size), model, context, targets)
        return {"values": values, "slopes": slopes}

    arguments: dict[str, Argument] = {
        "model": model_layout(task.equations),
        "context": Array(context_size(task), per_env=False),
        "targets": Array(TARGET),
        "knots": Array(size),
        "values": Array(output_count(task)),
        "slopes": Array(output_count(task), per_step=True),
        "direction": StepIndex(),
    }
    return Kernel("expansion", expansion, arguments, WIDTH)
