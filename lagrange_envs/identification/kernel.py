"""The kernel that simulates a record in segments, with its exact derivatives."""

from typing import Any

from lagrange_envs.compiler.arguments import Argument, Array, Carried
from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.compiler.kernel import Kernel
from lagrange_envs.ops import Number, Vector, where
from lagrange_envs.physics.equations import Equations, cached_by_equations
from lagrange_envs.runtime.model_kernels import WIDTH, formulas_in, input_sizes, model_layout


@cached_by_equations
def shooting_kernel(equations: Equations) -> Kernel:
    """Fills `course` with each sample's positions, and then their slopes along `direction`.

    Its steps are the samples, and the state is set to `start` wherever `restarts` is 1. Its envs are directions among
    a segment's first state and all the parameters, so they take the same branches, and one kernel serves any fit.
    """
    sizes = input_sizes(equations)
    n, size = sizes["q"], sizes["state"]

    def shoot(
        model: Any, direction: Vector, restarts: Number, start: Vector, effort: Vector, course: Any, carried: Vector
    ) -> dict[str, Any]:
        def step(point: Vector) -> Vector:
            return formulas_in(equations, model | {"params": point[size:]}).step(point[:size], effort)

        now = where(restarts > 0, [*start, *direction[:size]], carried)
        state, slopes = now[:size], now[size:]
        after, slopes_after = jvp(step, [*state, *model["params"]], [*slopes, *direction[size:]])
        return {"course": [*state[:n], *slopes[:n]], "carried": [*after, *slopes_after]}

    arguments: dict[str, Argument] = {
        "model": model_layout(equations),
        "direction": Array(size + len(equations.PARAMETERS)),
        "restarts": Array(per_env=False, per_step=True),
        "start": Array(size, per_env=False, per_step=True),
        "effort": Array(sizes["effort"], per_env=False, per_step=True),
        "course": Array(2 * n, per_step=True),
        "carried": Carried(2 * size),
    }
    return Kernel("shooting", shoot, arguments, WIDTH)
