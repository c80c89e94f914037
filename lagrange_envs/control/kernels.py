"""The planners' compiled loops, around the env's own step and the task's own residuals.

A *knot* is a state followed by the efforts that act from it, as fractions of their limits. A *target* is the
goal and its velocity at the end of a knot's step. Every kernel's first arrays are (model table, scales,
targets), where `scales` are the roots of the cost weights.
"""

import functools
from collections.abc import Callable

from lagrange_envs.compiler.control import counting, if_any
from lagrange_envs.compiler.dual import slope_of, value_of
from lagrange_envs.compiler.kernel import Kernel, build_kernel
from lagrange_envs.compiler.memory import Array, Block
from lagrange_envs.ops import Number, Vector, clip, dot, maximum, where
from lagrange_envs.physics.equations import Equations, Params, driven_joints
from lagrange_envs.physics.formulas import WIDTH, Formulas, seeded
from lagrange_envs.physics.vectors import minus, scaled
from lagrange_envs.tasks import Moment, Task

TARGET = 4
SOFT_LIMIT, LIMIT_SCALE = 0.85, 50.0
"""Past this share of a task's limit, such as the rail, the excess is a residual with this scale."""


def planned_residuals(task: Task, now: Moment, scales: Vector) -> list[Number]:
    """The numbers whose squares sum to what planners minimise: the task's cost, and a penalty near its limits."""
    named = task.residuals(now)
    weighted = [scaled(named[name], scale) for name, scale in zip(task.cost_weights, scales, strict=True)]
    excesses = [maximum(abs(value) / bound - SOFT_LIMIT, 0.0) for value, bound in task.limits(now)]
    return [*(entry for entries in weighted for entry in entries), *scaled(excesses, LIMIT_SCALE)]


def moment_of(task: Task, p: Params, state: Vector, effort: Vector, target: Vector) -> Moment:
    n = len(state) // 2
    return task.moment(p, state[:n], state[n:], effort, *((target[:2], target[2:]) if task.route_size else ()))


class Stage:
    """One step of a plan, inside a kernel."""

    def __init__(self, task: Task, table: Array, scales: Array) -> None:
        self.task, self.formulas = task, Formulas(task.equations, table)
        self.scales = scales.shared().read(len(task.cost_weights))

    def __call__(self, state: Vector, fractions: Vector, target: Vector) -> tuple[Vector, Vector, Moment]:
        """The next state, the step's residuals, and the moment that it ends in."""
        task, p = self.task, self.formulas.p
        effort = [share * limit for share, limit in zip(fractions, task.equations.effort_limits(p), strict=True)]
        state = self.formulas.step(state, effort)
        now = moment_of(task, p, state, effort, target)
        return state, planned_residuals(task, now, self.scales), now


@functools.cache
def sampling_kernel(equations: Equations, task_type: type[Task]) -> Kernel:
    """Then takes the start, efforts (samples, T, m) and results (samples, 2). Lanes are samples; the argument is T."""
    m = len(driven_joints(equations))

    def body(block: Block, *arrays: Array) -> None:
        *common, efforts, results = arrays
        rows = efforts.rows(block.argument * m)
        _roll_out(task_type(equations), block, common, results, lambda step, state: rows.read(m, step * m))

    return build_kernel("sample", WIDTH, 6, body)


@functools.cache
def line_search_kernel(equations: Equations, task_type: type[Task]) -> Kernel:
    """Then takes the start, knots, gains (T, m, 2n + 1), step sizes, and each one's new knots and results.

    Lanes are step sizes, and the argument is T. A gain's last column is the change that the step size scales.
    """
    size, m = 2 * len(equations.JOINTS), len(driven_joints(equations))

    def body(block: Block, *arrays: Array) -> None:
        *common, knots, gains, step_sizes, trials, results = arrays
        (step_size,) = step_sizes.rows(1).read(1)

        def policy(step: Number, state: Vector) -> Vector:
            knot = knots.shared().read(size + m, step * (size + m))
            deviation = [*minus(state, knot[:size]), step_size]
            rows = [gains.shared().read(size + 1, (step * m + joint) * (size + 1)) for joint in range(m)]
            fractions = [clip(old + dot(row, deviation), -1.0, 1.0) for old, row in zip(knot[size:], rows, strict=True)]
            trials.rows(block.argument * (size + m)).write([*state, *fractions], step * (size + m))
            return fractions

        _roll_out(task_type(equations), block, common, results, policy)

    return build_kernel("line_search", WIDTH, 9, body)


@functools.cache
def expansion_kernel(equations: Equations, task_type: type[Task]) -> Kernel:
    """Then takes knots (T, k) and fills (T, k + 1, 2n + residuals). Lanes are knots; the argument is k.

    Row i is the derivative of the next state and the residuals along component i. The last row is their value.
    """
    size, m = 2 * len(equations.JOINTS), len(driven_joints(equations))

    def body(block: Block, table: Array, scales: Array, targets: Array, knots: Array, result: Array) -> None:
        stage = Stage(task_type(equations), table, scales)
        knot, target = knots.rows(size + m).read(size + m), targets.rows(TARGET).read(TARGET)
        with counting(block.argument) as direction:
            duals = seeded(knot, direction)
            state, residuals, _ = stage(duals[:size], duals[size:], target)
            outputs = [*state, *residuals]
            rows = result.rows((size + m + 1) * len(outputs))
            rows.write([slope_of(entry) for entry in outputs], direction * len(outputs))
            with if_any(direction == 0):
                rows.write([value_of(entry) for entry in outputs], (size + m) * len(outputs))

    return build_kernel("expansion", WIDTH, 5, body)


def _roll_out(
    task: Task, block: Block, arrays: list[Array], results: Array, policy: Callable[[Number, Vector], Vector]
) -> None:
    """Each lane's results are its cost, and the task's error after its last step."""
    table, scales, targets, start = arrays
    stage, size = Stage(task, table, scales), 2 * len(task.equations.JOINTS)
    current, totals = block.scratch(size), block.scratch(2)
    current.write(start.shared().read(size))
    totals.write([0.0, 0.0])
    with counting(block.argument) as step:
        state = current.read(size)
        state, residuals, now = stage(state, policy(step, state), targets.shared().read(TARGET, step * TARGET))
        current.write(state)
        totals.write([totals[0] + dot(residuals, residuals), task.error(now)])
    # A lane that diverged must lose every comparison, which NaN would not.
    results.rows(2).write(where(totals[0] < 1e300, totals.read(2), [1e300, 1e300]))
