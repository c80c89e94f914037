"""Makes nodes anew from changed operands, which simplifies them again."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from lagrange_envs.compiler.graph import Branch, Loop, Node
from lagrange_envs.compiler.schedule import reachable


class Rewrite:
    """Copies nodes within their graph. Calling it gives a value's copy; a subclass may change `copy`."""

    def __init__(self, replaced: dict[Node, Any] | None = None, shallower: int = 0) -> None:
        """`shallower` is the number of loops that the copies are taken out of."""
        self.copies: dict[Node, Any] = dict(replaced or {})
        self._groups: dict[Branch | Loop, Any] = {}
        self._shallower = shallower

    def __call__(self, value: Any) -> Any:
        return self.copies.get(value, value) if type(value) is Node else value

    def run(self, roots: Iterable[Any], keep: Callable[[Node], bool] = lambda node: False) -> list[Any]:
        """The copies of the roots. Nodes to `keep` stand for themselves."""
        roots = list(roots)
        found = reachable(roots, lambda node: () if node in self.copies or keep(node) else node.args)
        nodes = [node for node in found if node not in self.copies and not keep(node)]
        for node in nodes:
            self.copies[node] = self.copy(node)
        for node in nodes:
            if node.op == "carry":
                node.graph.close(self(node), *map(self, node.args[1:]))
        return [self(root) for root in roots]

    def copy(self, node: Node) -> Any:
        graph, args = node.graph, [self(arg) for arg in node.args]
        match node.op:
            case "input":
                return node
            case "where":
                return graph.select(*args)
            case "when":
                return graph.select(*args, branch=self._group(node.detail))  # type: ignore[misc]
            case "carry":
                return graph.carry(self._group(node.detail), args[0], node.kind)
            case "result":
                return graph.result(self._group(node.detail), *args)
            case "recall":
                return graph.recall(*args)
            case "variable":
                return graph.variable(*args)
        return graph.record(node.op, *args, detail=node.detail)

    def _group(self, group: Branch | Loop) -> Any:
        return self._groups.setdefault(group, replace(group, depth=group.depth - self._shallower))
