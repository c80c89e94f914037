"""Which nodes some results need, and in what order to run them.

A node runs where it is first certain to be needed. So what only a branch uses is skipped with it, and what a loop
uses but does not change runs before it.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from typing import Any

from lagrange_envs.compiler.graph import Branch, Loop, Node


def reachable(roots: Iterable[Any], onward: Callable[[Node], Iterable[Any]] = lambda node: node.args) -> list[Node]:
    """In the order of making, in which each comes after its args, apart from a carry's next value."""
    found: set[Node] = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if type(node) is Node and node not in found:
            found.add(node)
            pending += onward(node)
    return sorted(found, key=lambda node: node.index)


def digest(roots: Sequence[Any]) -> str:
    """The same for the same computation, in any process."""
    nodes = reachable(roots)
    numbers: dict[Any, str] = {node: f"%{number}" for number, node in enumerate(nodes)}

    def name(value: Any) -> Any:
        if type(value) is Node:
            return numbers[value]
        if type(value) in (Branch, Loop):
            return numbers.setdefault(value, f"{len(numbers)} {value}")
        return value

    lines = [
        (node.op, int(node.kind), node.op == "variable" or name(node.detail), *map(name, node.args)) for node in nodes
    ]
    return hashlib.sha256(repr([lines, list(map(name, roots))]).encode()).hexdigest()


class Schedule:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.nodes = reachable(roots)
        self.members: dict[Branch | Loop, list[Node]] = defaultdict(list)
        """Each branch's `when` nodes and each loop's `result` nodes, which are all computed at once."""
        self.carries: dict[Loop, list[Node]] = defaultdict(list)
        self._invariants: dict[Loop, list[Node]] = {}
        for node in self.nodes:
            if node.op in ("when", "result"):
                self.members[node.detail].append(node)
            elif node.op == "carry":
                self.carries[node.detail].append(node)

    def body(self, loop: Loop) -> list[Any]:
        """What each round computes."""
        results = self.members[loop]
        return [
            *(carry.args[1] for carry in self.carries[loop]),
            *(node.args[0] for node in results),
            results[0].args[1],
        ]

    def needs(self, node: Node) -> Sequence[Any]:
        """What must be at hand to run a node, whichever way its branch goes."""
        if node.op == "when":
            return [node.args[0], *(member.args[2] for member in self.members[node.detail])]
        if node.op == "result":
            loop = node.detail
            if loop not in self._invariants:
                self._invariants[loop] = self.invariants(self.body(loop), loop.depth)
            return [*(carry.args[0] for carry in self.carries[loop]), *self._invariants[loop]]
        if node.op == "carry":
            return ()
        return node.args[1:] if node.op == "recall" else node.args

    def invariants(self, roots: Iterable[Any], depth: int) -> list[Node]:
        """The nodes above `depth` that those from there down are certain or likely to need."""

        def onward(node: Node) -> Sequence[Any]:
            if node.depth < depth:
                return ()
            return [*self.needs(node), *node.args] if node.op == "when" and node.detail.likely else self.needs(node)

        return [node for node in reachable(roots, onward) if node.depth < depth]

    def certain(self, roots: Iterable[Any], done: Container[Node]) -> list[Node]:
        """The nodes not `done` that are needed whichever way any branch goes."""
        found = reachable(roots, lambda node: () if node in done else self._with_siblings(node))
        return [node for node in found if node not in done]

    def order(self, roots: Iterable[Any], done: Container[Node]) -> list[Node]:
        """The `certain` nodes in an order in which they can run. One member stands for its whole branch or loop."""
        certain = self.certain(roots, done)
        here, started, ordered = set(certain), set[Node](), list[Node]()
        # Inputs are left until something uses them, so that they occupy no register before.
        stack = [(node, False) for node in sorted(certain, key=lambda node: node.op == "input")][::-1]
        while stack:
            node, is_ready = stack.pop()
            if is_ready:
                ordered.append(node)
            elif node not in started:
                group = self.group(node)
                started.update(group)
                # A branch or loop also waits for what it only may use, which it would otherwise compute again.
                operands = [*(arg for member in group for arg in member.args), *self.needs(node)]
                used = reachable(operands, lambda other: () if other in here or other in done else other.args)
                stack.append((node, True))
                stack += [(other, False) for other in reversed(used) if other in here]
        return ordered

    def group(self, node: Node) -> list[Node]:
        """The nodes that are computed with this one, itself included."""
        return self.members[node.detail] if node.op in ("when", "result") else [node]

    def _with_siblings(self, node: Node) -> Sequence[Any]:
        group = self.group(node)
        return [*self.needs(node), *group] if node is group[0] else group[:1]
