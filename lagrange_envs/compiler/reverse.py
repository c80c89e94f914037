"""Reverse derivatives, as a pass that adds nodes to a graph.

The side of a choice that an env did not take may hold NaN, and zero times that is NaN too. So each adjoint has a
*gate*, the condition under which it counts, and is masked only where it meets adjoints with other gates.
"""

import heapq
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from lagrange_envs.compiler.control import when, where
from lagrange_envs.compiler.forward import active_nodes, differentiated_args
from lagrange_envs.compiler.graph import Loop, Node
from lagrange_envs.compiler.rewrite import Rewrite
from lagrange_envs.compiler.rules import RULES
from lagrange_envs.compiler.schedule import Schedule, reachable


class Adjoint(NamedTuple):
    value: Any
    gate: Any = True

    def masked(self) -> Any:
        return where(self.gate, self.value, 0.0)


Seeds = Iterable[tuple[Any, Adjoint]]


def reverse(outputs: Sequence[Any], weights: Sequence[Any], variables: Sequence[Node]) -> list[Any]:
    """The gradient of Σ weight · output with respect to each variable."""
    ends = set(variables)
    seeds = zip(outputs, map(Adjoint, weights), strict=True)
    found = _sweep(list(seeds), set(active_nodes(outputs, variables)), ends.__contains__)
    return [found[variable].masked() if variable in found else 0.0 for variable in variables]


def _sweep(
    seeds: Sequence[tuple[Any, Adjoint]], active: set[Node], is_end: Callable[[Node], bool]
) -> dict[Node, Adjoint]:
    """Carries adjoints back through the active nodes, the latest first. Gives those that arrive at the ends."""
    pending: dict[Node, list[Adjoint]] = {}
    queue: list[tuple[int, int, Node]] = []
    schedule = Schedule(node for node, _ in seeds)

    def add(contributions: Seeds) -> None:
        for node, adjoint in contributions:
            if type(node) is Node and node in active:
                if node not in pending and not is_end(node):
                    # A loop or a branch waits until all its members have their adjoints, or it would be reversed twice.
                    heapq.heappush(queue, (-(schedule.group(node) or [node])[0].index, -node.index, node))
                pending.setdefault(node, []).append(adjoint)

    add(seeds)
    here = {node for node in schedule.certain([node for node, _ in seeds], ()) if node in active}
    while queue:
        *_, node = heapq.heappop(queue)
        if node not in pending:
            continue
        group = {member: _total(pending.pop(member)) for member in schedule.group(node) if member in pending}
        if node.op == "when":
            add(_through_branch(group, active, lambda other: other in here or is_end(other)))
        elif node.op == "result":
            add(_through_loop(group, active, schedule.carries[node.detail]))
        else:
            add(_through_operation(node, group[node], active))
    return {node: _total(adjoints) for node, adjoints in pending.items()}


def _total(adjoints: list[Adjoint]) -> Adjoint:
    by_gate: dict[Any, Any] = {}
    for value, gate in adjoints:
        by_gate[gate] = by_gate.get(gate, 0.0) + value
    if len(by_gate) == 1:
        return Adjoint(by_gate[gate], gate)
    return Adjoint(sum(where(gate, value, 0.0) for gate, value in by_gate.items()), reduce(or_, by_gate))


def _through_operation(node: Node, adjoint: Adjoint, active: set[Node]) -> Seeds:
    value, gate = adjoint
    if node.op == "where":
        condition, if_true, if_false = node.args
        return [(if_true, Adjoint(value, gate & condition)), (if_false, Adjoint(value, gate & ~condition))]
    if node.op == "recall":
        raise NotImplementedError("A reverse derivative through a loop can only be differentiated forward.")
    pairs = zip(RULES[node.op].partials, node.args, strict=False)
    return [
        (arg, Adjoint(partial(node, *node.args) * value, gate))
        for partial, arg in pairs
        if type(arg) is Node and arg in active
    ]


def _through_branch(group: dict[Node, Adjoint], active: set[Node], is_outside: Callable[[Node], bool]) -> Seeds:
    """As a branch on the same condition, so that it is skipped when the original is."""
    condition = next(iter(group)).args[0]
    inner = _sweep([(member.args[1], adjoint) for member, adjoint in group.items()], active, is_outside)
    taken = when(condition, lambda: list(inner.values()), [Adjoint(0.0, False)] * len(inner))
    skipped = [(member.args[2], Adjoint(value, gate & ~condition)) for member, (value, gate) in group.items()]
    return [*zip(inner, taken, strict=True), *skipped]


def _through_loop(group: dict[Node, Adjoint], active: set[Node], carries: list[Node]) -> Seeds:
    """As a loop that computes each round again, the last first, from the carry that it recalls."""
    first = next(iter(group))
    graph, loop, again = first.graph, first.detail, first.args[1]
    results = [(member.args[0], adjoint) for member, adjoint in group.items()]
    inside = reachable(
        (value for value, _ in results), lambda node: differentiated_args(node) if node.depth >= loop.depth else ()
    )
    moving = [carry for carry in carries if carry in active and carry in set(inside)]
    if not moving:  # a search: only its last round matters
        last = {carry: graph.result(loop, carry, again) for carry in carries}
        return _through_round(results, active, loop, Rewrite(last, shallower=1)).items()

    counter = graph.carry(loop, 0)
    graph.close(counter, counter + 1, again)
    last_round, back = graph.result(loop, counter, again), Loop(loop.depth)
    with graph.inside(back):
        index = graph.carry(back, last_round)
        later = {carry: graph.carry(back, 0.0) for carry in moving}
        is_last = index == last_round
        seeds = [(value, Adjoint(adjoint.value, adjoint.gate & is_last)) for value, adjoint in results]
        seeds += [(carry.args[1], Adjoint(later[carry], ~is_last)) for carry in moving]
        recalled = Rewrite({carry: graph.recall(carry, last_round, index) for carry in carries})
        found = _through_round(seeds, active, loop, recalled)

        more, gate, totals = index > 0, reduce(or_, (adjoint.gate for _, adjoint in results)), []
        graph.close(index, index - 1, more)
        for carry in moving:
            total = found.pop(recalled(carry), Adjoint(0.0)).masked()
            graph.close(later[carry], total, more)
            totals.append((carry.args[0], total))
        for node, adjoint in found.items():
            so_far = graph.carry(back, 0.0)
            total = so_far + adjoint.masked()
            graph.close(so_far, total, more)
            totals.append((node, total))
    return [(node, Adjoint(graph.result(back, total, more), gate)) for node, total in totals]


def _through_round(
    seeds: Sequence[tuple[Any, Adjoint]], active: set[Node], loop: Loop, rewrite: Rewrite
) -> dict[Node, Adjoint]:
    """Copies one round from the carries that `rewrite` has been given, and sweeps back through the copy."""
    given = set(rewrite.copies)
    roots = rewrite.run((value for value, _ in seeds), keep=lambda node: node.depth < loop.depth)
    copies = {node: copy for node, copy in rewrite.copies.items() if node in active and type(copy) is Node}
    inside = {copy for node, copy in copies.items() if node not in given}
    copied_seeds = [(root, adjoint) for root, (_, adjoint) in zip(roots, seeds, strict=True)]
    return _sweep(copied_seeds, active | set(copies.values()), lambda node: node not in inside)
