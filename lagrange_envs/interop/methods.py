"""What each method of a model or a task computes, in a form that any library can run."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from lagrange_envs.compiler.derivatives import jvp
from lagrange_envs.compiler.graph import Graph
from lagrange_envs.episode.features import moment_of
from lagrange_envs.episode.fingerprint import cached_by_task
from lagrange_envs.ops import Vector
from lagrange_envs.physics.equations import Equations, cached_by_equations
from lagrange_envs.physics.formulas import Formulas, halves
from lagrange_envs.runtime.model_kernels import input_sizes
from lagrange_envs.tasks import Moment, Task


@dataclass(frozen=True, eq=False)
class Method:
    """`function(formulas, *inputs)` gives a number, a list or a list of rows for each of `shapes`."""

    name: str
    function: Callable[..., list[Any]]
    inputs: Mapping[str, int]
    """Each one's size."""
    shapes: tuple[tuple[int, ...], ...]
    integrates: bool = False
    """Whether it reads the number of substeps."""


@cached_by_equations
def model_method(equations: Equations, name: str) -> Method:
    """One of `Formulas`."""
    n, sizes = len(equations.JOINTS), input_sizes(equations)
    inputs, shape = {
        "substeps": ((), ()),
        "mass_matrix": (("q",), (n, n)),
        "coriolis_matrix": (("q", "qd"), (n, n)),
        "gravity_forces": (("q",), (n,)),
        "forward_dynamics": (("q", "qd", "tau"), (n,)),
        "inverse_dynamics": (("q", "qd", "qdd"), (n,)),
        "contact_forces": (("q", "qd"), (n,)),
        "energy": (("q", "qd"), ()),
        "tip_position": (("q",), (2,)),
        "tip_jacobian": (("q",), (2, n)),
        "derivative": (("state", "effort"), (2 * n,)),
        "smooth_substep": (("state", "effort"), (2 * n,)),
        "step": (("state", "effort"), (2 * n,)),
    }[name]

    def function(formulas: Formulas, *values: Vector) -> list[Any]:
        return [getattr(formulas, name)(*values)]

    return Method(name, function, {each: sizes[each] for each in inputs}, (shape,), name == "step")


@cached_by_equations
def slope_method(equations: Equations, name: str) -> Method:
    """How `step` or `derivative` changes along a direction of the state and the effort together."""
    method = model_method(equations, name)
    size, efforts = method.inputs.values()

    def function(formulas: Formulas, state: Vector, effort: Vector, direction: Vector) -> list[Any]:
        def at(point: Vector, p: Any, timing: Any) -> Any:
            return method.function(Formulas(equations, p, timing), point[:size], point[size:])

        return jvp(at, [*state, *effort], direction, formulas.p, formulas.timing)[1]

    inputs = {**method.inputs, "direction": size + efforts}
    return Method(f"{name}_slope", function, inputs, method.shapes, method.integrates)


@cached_by_task
def task_methods(task: Task) -> tuple[Method, Method]:
    """The residuals, in the order of `cost_weights`, and the cost."""
    sizes, point = input_sizes(task.equations), 2 if task.route_size else 0
    inputs = {"state": sizes["state"], "effort": sizes["effort"], "goal": point, "goal_velocity": point}
    inputs["drawn"] = len(task.drawn_names)
    with Graph().recording() as graph:
        named = task.residuals(moment_of(task, graph.input("anything")))

    def moment(formulas: Formulas, state: Vector, *rest: Vector) -> Moment:
        return task.moment(formulas.p, *halves(state), *rest)

    def residuals(formulas: Formulas, *values: Vector) -> list[Any]:
        found = task.residuals(moment(formulas, *values))
        return [list(found[name]) for name in task.cost_weights]

    def cost(formulas: Formulas, *values: Vector) -> list[Any]:
        return [sum(task.cost_terms(moment(formulas, *values[:-1]), values[-1]), 0.0)]

    return (
        Method("residuals", residuals, inputs, tuple((len(named[name]),) for name in task.cost_weights)),
        Method("cost", cost, inputs | {"weights": len(task.cost_weights)}, ((),)),
    )
