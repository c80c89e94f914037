"""Runs a graph node by node on NumPy values. It is the reference for what a graph means."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lagrange_envs.compiler.graph import Graph, Node, kind_of
from lagrange_envs.compiler.rules import RULES
from lagrange_envs.compiler.schedule import Schedule
from lagrange_envs.compiler.trees import leaves, map_leaves, with_leaves

Values = dict[Node, Any]


def record_and_run(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function(*arguments)`, by way of its graph."""
    result, inputs = recorded(function, arguments)
    with np.errstate(all="ignore"):
        return with_leaves(result, _run(Schedule(leaves(result)), leaves(result), inputs))


def recorded(function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Any, Values]:
    """The function's result as nodes, and the value of each input node."""
    inputs: Values = {}

    def as_input(value: Any) -> Node:
        node = graph.input(len(inputs), kind_of(np.dtype(getattr(value, "dtype", type(value))).type()))
        inputs[node] = value
        return node

    with Graph().recording() as graph:
        return function(*map_leaves(as_input, arguments)), inputs


def _run(schedule: Schedule, roots: Sequence[Any], known: Values) -> list[Any]:
    values = dict(known)

    def value(arg: Any) -> Any:
        return values[arg] if type(arg) is Node else arg

    for node in schedule.order(roots, values):
        if node.op == "when":
            members, condition = schedule.group(node), value(node.args[0])
            taken = _run(schedule, [member.args[1 if np.any(condition) else 2] for member in members], values)
            for member, if_true in zip(members, taken, strict=True):
                values[member] = np.where(condition, if_true, value(member.args[2]))
        elif node.op == "result":
            values |= _run_loop(
                schedule, node, [value(carry.args[0]) for carry in schedule.carries[node.detail]], values
            )
        elif node.op == "recall":
            carry, rounds, index = node.args
            history = values[rounds, carry]  # type: ignore[index]
            values[node] = np.select([value(index) == number for number in range(len(history))], history)
        else:
            evaluate = np.where if node.op == "where" else RULES[node.op].evaluate
            values[node] = evaluate(*map(value, node.args))
    return [value(root) for root in roots]


def _run_loop(schedule: Schedule, result: Node, current: list[Any], known: Values) -> dict[Any, Any]:
    """The loop's results, and under each (result, carry), that carry in every round."""
    members, carries, history = schedule.group(result), schedule.carries[result.detail], []
    while True:
        history.append(current)
        *computed, again = _run(
            schedule, schedule.body(result.detail), known | dict(zip(carries, current, strict=True))
        )
        if not np.any(again):
            break
        current = [np.where(again, following, old) for following, old in zip(computed, current, strict=False)]
    rounds = dict(zip(carries, zip(*history, strict=True), strict=True))
    recalled = {(member, carry): rounds[carry] for member in members for carry in carries}
    return dict(zip(members, computed[len(carries) :], strict=True)) | recalled
