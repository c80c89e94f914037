"""The kernels behind `Model`'s methods. Each reports 1 if an input or a result is too large or NaN."""

from collections.abc import Callable, Mapping
from typing import Any

from lagrange_envs.compiler.arguments import Argument, Array, Carried, StepIndex
from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.compiler.kernel import Kernel
from lagrange_envs.compiler.table import Layout
from lagrange_envs.compiler.trees import leaves, with_leaves
from lagrange_envs.errors import LARGEST
from lagrange_envs.ops import Number, Vector, where
from lagrange_envs.physics.equations import Equations, cached_by_equations, effort_count
from lagrange_envs.physics.formulas import Formulas
from lagrange_envs.physics.integrator import Timing
from lagrange_envs.physics.vectors import too_large

WIDTH = 8
HUGE = 1e300
Names = tuple[str, ...]


@cached_by_equations
def model_layout(equations: Equations, width: int = WIDTH) -> Layout:
    fields = {"params": [0.0] * len(equations.PARAMETERS)} | Timing(0.0, 0.0, False)._asdict()
    return Layout.like(fields, "float64", width)


def formulas_in(equations: Equations, model: Mapping[str, Any], unused: Names = ()) -> Formulas:
    """From a kernel's view of a table with the `model_layout`. See `unused_parameters`."""
    p = equations.Params(*model["params"])._replace(**dict.fromkeys(unused, 0.0))
    return Formulas(equations, p, Timing(*(model[name] for name in Timing._fields)))


def input_sizes(equations: Equations) -> dict[str, int]:
    """By the names of the methods' arguments."""
    n, m = len(equations.JOINTS), effort_count(equations)
    return {"q": n, "qd": n, "qdd": n, "tau": n, "load": n, "state": 2 * n, "effort": m}


def along(direction: Number, size: int) -> Vector:
    """The unit vector along one component."""
    return [where(direction == index, 1.0, 0.0) for index in range(size)]


@cached_by_equations
def formula_kernel(
    equations: Equations, name: str, inputs: Names, size: int | None, width: int = WIDTH, unused: Names = ()
) -> Kernel:
    """Fills `result` with a method of `Formulas`, a matrix's rows end to end."""

    def formula(model: Any, result: Any, **values: Vector) -> dict[str, Any]:
        computed = getattr(formulas_in(equations, model, unused), name)(**values)
        is_wrong = too_large(leaves(values), LARGEST) | too_large(
            leaves(computed), LARGEST if "step" in name.split("_") else HUGE
        )
        return {"result": computed if size is None else leaves(computed), "report": {1: is_wrong}}

    sizes = input_sizes(equations)
    return _kernel(name, formula, equations, width, result=Array(size), **{each: Array(sizes[each]) for each in inputs})


@cached_by_equations
def rollout_kernel(equations: Equations, unused: Names) -> Kernel:
    """Fills all but the first row of `states`."""

    def rollout(
        model: Any, start: Vector, efforts: Vector, states: Any, current: Vector, step: Number
    ) -> dict[str, Any]:
        state = formulas_in(equations, model, unused).step(where(step == 0, start, current), efforts)
        return {"current": state, "states": state, "report": {1: too_large(state, LARGEST)}}

    sizes = input_sizes(equations)
    return _kernel(
        "rollout",
        rollout,
        equations,
        WIDTH,
        start=Array(sizes["state"]),
        efforts=Array(sizes["effort"], per_step=True),
        states=Array(sizes["state"], per_step=True, skipped=1),
        current=Carried(sizes["state"]),
        step=StepIndex(),
    )


@cached_by_equations
def jacobian_kernel(
    equations: Equations, name: str, width: int = WIDTH, unused: Names = (), inputs: Names = ("state", "effort")
) -> Kernel:
    """Fills `slopes` with the derivatives of a formula along each component of each input in turn."""

    def jacobian(model: Any, slopes: Any, direction: Number, **values: Vector) -> dict[str, Any]:
        def formula(point: dict[str, Vector], model: Any) -> Vector:
            return getattr(formulas_in(equations, model, unused), name)(**point)

        point = leaves(values)
        _, slopes = jvp(formula, values, with_leaves(values, along(direction, len(point))), model)
        return {"slopes": slopes, "report": {1: too_large(point, LARGEST) | too_large(slopes, HUGE)}}

    sizes = input_sizes(equations)
    return _kernel(
        f"{name}_jacobian",
        jacobian,
        equations,
        width,
        **{each: Array(sizes[each]) for each in inputs},
        slopes=Array(sizes["state"], per_step=True),
        direction=StepIndex(),
    )


def _kernel(
    name: str, function: Callable[..., Any], equations: Equations, width: int, /, **arguments: Argument
) -> Kernel:
    return Kernel(name, function, {"model": model_layout(equations, width)} | arguments, width)
