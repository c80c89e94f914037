"""Forward derivatives, as a pass that adds nodes to a graph."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lagrange_envs.compiler.graph import Node
from lagrange_envs.compiler.kinds import Kind
from lagrange_envs.compiler.rules import RULES
from lagrange_envs.compiler.schedule import reachable

PASSED_ON = {"where": slice(1, 3), "when": slice(1, 3), "carry": slice(2), "result": slice(1), "recall": slice(1)}
"""For the nodes that only choose among their operands, which ones they choose among."""


def differentiated_args(node: Node) -> tuple[Any, ...]:
    if node.kind is not Kind.REAL or node.op == "input":
        return ()
    return node.args[PASSED_ON[node.op]] if node.op in PASSED_ON else node.args[: len(RULES[node.op].partials)]


def active_nodes(outputs: Iterable[Any], variables: Iterable[Node]) -> list[Node]:
    """Those through which a derivative passes from the variables to the outputs, in the order of making."""
    variables = set(variables)
    users: dict[Node, list[Node]] = {variable: [] for variable in variables}
    oldest = min((variable.index for variable in variables), default=0)

    def onward(node: Node) -> Sequence[Any]:
        args = () if node in variables or node.index < oldest else differentiated_args(node)
        for arg in args:
            if type(arg) is Node:
                users.setdefault(arg, []).append(node)
        return args

    reachable(outputs, onward)
    return reachable(variables, lambda node: users.get(node, ()))


def forward(outputs: Sequence[Any], seeds: Mapping[Node, Any]) -> list[Any]:
    """How fast each output changes, when each variable in `seeds` changes at its rate there."""
    slopes = dict(seeds)

    def slope(value: Any) -> Any:
        return slopes.get(value, 0.0) if type(value) is Node else 0.0

    nodes = [node for node in active_nodes(outputs, seeds) if node not in seeds]
    for node in nodes:
        graph, args = node.graph, node.args
        # A slope joins the branch or loop of its value, so the two are computed together.
        if node.op in ("where", "when"):
            slopes[node] = graph.select(args[0], slope(args[1]), slope(args[2]), node.detail)
        elif node.op == "carry":
            slopes[node] = graph.carry(node.detail, slope(args[0]), Kind.REAL)
        elif node.op == "result":
            slopes[node] = graph.result(node.detail, slope(args[0]), args[1])
        elif node.op == "recall":
            slopes[node] = graph.recall(slope(args[0]), *args[1:])
        else:
            pairs = zip(RULES[node.op].partials, args, strict=False)
            moving = [(partial, arg) for partial, arg in pairs if type(arg) is Node and arg in slopes]
            slopes[node] = sum((partial(node, *args) * slopes[arg] for partial, arg in moving), 0.0)
    for node in nodes:
        if node.op == "carry":
            node.graph.close(slopes[node], slope(node.args[1]), node.args[2])
    return [slope(output) for output in outputs]
