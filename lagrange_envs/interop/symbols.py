"""What CasADi and SymPy share: a smooth method's graph, written out in the library's expressions."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from lagrange_envs.compiler.graph import Graph, Node
from lagrange_envs.compiler.rules import RULES
from lagrange_envs.compiler.schedule import reachable
from lagrange_envs.compiler.trees import leaves, map_leaves
from lagrange_envs.interop.methods import Method
from lagrange_envs.physics.formulas import Formulas
from lagrange_envs.physics.integrator import Timing
from lagrange_envs.runtime.model import Model

HINTS = ("variable", "angle", "turned")


def expressions(
    model: Model,
    method: Method,
    values: Sequence[Sequence[Any]],
    params: Mapping[str, Any],
    operations: Mapping[str, Callable[..., Any]],
    constant: Callable[[Any], Any],
) -> list[Any]:
    """The method's results as lists of entries, from a list of entries for each input. Hints need no `operations`."""
    if model.values.ndim > 1:
        raise ValueError(
            "Symbols stand for one env, and this model has parameters for each of a batch: use make_model."
        )
    if method.name == "contact_forces":
        raise ValueError("contact_forces is not smooth, so only NumPy, numba, torch and JAX have it.")
    known: dict[Node, Any] = {}

    def as_input(value: Any) -> Node:
        known[node := graph.input(len(known))] = value
        return node

    with Graph().recording() as graph:
        p = model.equations.Params(**{**model.params, **{name: as_input(value) for name, value in params.items()}})
        formulas = Formulas(model.equations, p, Timing(model.dt, model.substeps, False))
        results = method.function(formulas, *([as_input(entry) for entry in entries] for entries in values))

    def value(arg: Any) -> Any:
        return known[arg] if type(arg) is Node else constant(arg)

    for node in reachable(leaves(results)):
        if node.op != "input":
            name = "where" if node.op == "when" else node.op
            if name not in (*operations, *HINTS):
                raise ValueError(f"{method.name} uses the operation {name!r}, which symbols cannot express.")
            known[node] = (RULES[name].evaluate if name in HINTS else operations[name])(*map(value, node.args))
    return [leaves(map_leaves(value, result)) for result in results]
