"""The planners' compiled loops, around the env's own step and the task's own residuals.

A *knot* is a state followed by the efforts that act from it, as fractions of their limits. A step's *target*
is the goal and its velocity at the step's end. Each kernel's first arrays are
(model table, scales, targets, knots), where `scales` are the roots of the cost weights.
"""

from lagrange_envs.compiler.control import counting, if_any
from lagrange_envs.compiler.dual import slope_of, value_of
from lagrange_envs.compiler.kernel import Kernel, build_kernel
from lagrange_envs.compiler.memory import Array, Block
from lagrange_envs.ops import Number, Vector, clip, dot, maximum, where
from lagrange_envs.physics.equations import Equations, cached_by_equations, driven_joints
from lagrange_envs.physics.formulas import WIDTH, Formulas, seeded
from lagrange_envs.physics.vectors import minus, plus, scaled, times
from lagrange_envs.tasks import Moment, Task

TARGET = 4
SOFT_LIMIT, LIMIT_SCALE = 0.85, 50.0
"""Past this share of a task's limit, such as the rail, the excess is a residual with this scale."""
DIVERGED = 1e300


def planned_residuals(task: Task, now: Moment, scales: Vector) -> list[Number]:
    """The numbers whose squares sum to what planners minimise: the task's cost, and a penalty near its limits."""
    named = task.residuals(now)
    weighted = [scaled(named[name], scale) for name, scale in zip(task.cost_weights, scales, strict=True)]
    excesses = [maximum(abs(value) / bound - SOFT_LIMIT, 0.0) for value, bound in task.limits(now)]
    return [*(entry for entries in weighted for entry in entries), *scaled(excesses, LIMIT_SCALE)]


class Stage:
    """One step of a plan, inside a kernel."""

    def __init__(self, task: Task, table: Array, scales: Array) -> None:
        self.task, self.formulas = task, Formulas(task.equations, table)
        self.scales = scales.shared().read(len(task.cost_weights))

    def __call__(self, state: Vector, fractions: Vector, target: Vector) -> tuple[Vector, Vector, Moment]:
        """The next state, the step's residuals, and the moment that it ends in."""
        task, p, n = self.task, self.formulas.p, self.formulas.size
        effort = [share * limit for share, limit in zip(fractions, task.equations.effort_limits(p), strict=True)]
        state = self.formulas.step(state, effort)
        now = task.moment(p, state[:n], state[n:], effort, *((target[:2], target[2:]) if task.route_size else ()))
        return state, planned_residuals(task, now, self.scales), now


@cached_by_equations
def trial_kernel(equations: Equations, task_type: type[Task]) -> Kernel:
    """Plays variations on a plan, one in each lane, for as many steps T as the argument says.

    Then takes the start, feedback gains (T, m, 2n) and changes to the efforts (lanes, T, m). Fills each lane's
    knots (lanes, T, 2n + m) and its results (lanes, 2): the cost, and the largest of the task's errors.
    """
    size, m = 2 * len(equations.JOINTS), len(driven_joints(equations))

    def body(block: Block, table: Array, scales: Array, *arrays: Array) -> None:
        targets, knots, start, gains = (array.shared() for array in arrays[:4])
        changes, trials, results = arrays[4:]
        stage, steps = Stage(task_type(equations), table, scales), block.argument
        current, totals = block.scratch(size), block.scratch(2)
        current.write(start.read(size))
        totals.write([0.0, 0.0])
        with counting(steps) as step:
            state, knot = current.read(size), knots.read(size + m, step * (size + m))
            gain = [gains.read(size, (step * m + joint) * size) for joint in range(m)]
            changed = plus(knot[size:], changes.rows(steps * m).read(m, step * m))
            fractions = [clip(share, -1.0, 1.0) for share in plus(changed, times(gain, minus(state, knot[:size])))]
            trials.rows(steps * (size + m)).write([*state, *fractions], step * (size + m))
            reached, residuals, now = stage(state, fractions, targets.read(TARGET, step * TARGET))
            current.write(reached)
            totals.write([totals[0] + dot(residuals, residuals), maximum(totals[1], stage.task.error(now))])
        # A lane that diverged must lose every comparison, which NaN would not.
        results.rows(2).write(where(totals[0] < DIVERGED, totals.read(2), [DIVERGED, DIVERGED]))

    return build_kernel("trials", WIDTH, 9, body)


@cached_by_equations
def expansion_kernel(equations: Equations, task_type: type[Task]) -> Kernel:
    """Differentiates steps, one in each lane. The argument is a knot's size k.

    Then fills (T, k + 1, 2n + residuals). Row i is the derivative of the next state and the residuals along
    the knot's component i, and the last row is their value.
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
