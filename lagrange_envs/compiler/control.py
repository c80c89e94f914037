"""Choices, branches and loops, on nodes or on NumPy values. An env's result never depends on its neighbours'."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from lagrange_envs.compiler.angles import across_angles, angle_parts, has_sincos
from lagrange_envs.compiler.graph import Boolean, Branch, Graph, Loop, Node, Number
from lagrange_envs.compiler.trees import leaves, map_leaves

Tree = TypeVar("Tree")


def where(condition: Boolean, if_true: Any, if_false: Any) -> Any:
    """`if_true` for the envs where `condition` holds, else `if_false`: numbers or nested sequences of them."""
    if isinstance(condition, bool | np.bool_):
        return if_true if condition else if_false
    if isinstance(condition, Node):
        return _selected(condition, if_true, if_false, None)
    return map_leaves(lambda first, second: np.where(condition, first, second), if_true, if_false)


def when(condition: Boolean, compute: Callable[[], Any], otherwise: Tree, likely: bool | None = None) -> Tree:
    """`where(condition, compute(), otherwise)`, skipping `compute` if no env of a block needs it."""
    if not isinstance(condition, Node):
        if not np.any(condition):
            return otherwise
        with np.errstate(all="ignore"):  # the envs that do not need it may divide by zero
            return where(condition, compute(), otherwise)
    computed = compute()
    depths = [leaf.depth for leaf in leaves([condition, computed, otherwise]) if isinstance(leaf, Node)]
    return _selected(condition, computed, otherwise, Branch(max(condition.graph.depth, *depths), likely))


def loop(body: Callable[[Any], tuple[Any, Boolean, Tree]], start: Any) -> Tree:
    """Runs `following, again, result = body(carry)` from `start` while `again` holds, and gives the last result.

    An env that has finished keeps its carry, and so its result. Each part of the carry keeps its kind.
    """
    graph = Graph.current()
    if graph is None:
        carry = start
        while True:
            following, again, result = body(carry)
            if not np.any(again):
                return result
            carry = where(again, following, carry)

    token = Loop(graph.depth + 1)
    with graph.inside(token):
        carry = map_leaves(lambda leaf: across_angles(lambda part: graph.carry(token, part), leaf), start)
        following, again, result = body(carry)

        def close(variable: Node, value: Any) -> None:
            pairs = zip(variable.args, angle_parts(value), strict=True) if has_sincos(variable) else [(variable, value)]
            for part, next_part in pairs:
                graph.close(part, next_part, again)

        map_leaves(close, carry, following)
    return map_leaves(lambda leaf: across_angles(lambda part: graph.result(token, part, again), leaf), result)


def repeat(count: Number, body: Callable[[Any], Tree], start: Any) -> Tree:
    """`body` applied `count` times, which is at least once and may differ between envs."""

    def counted(carry: tuple[Tree, Number]) -> tuple[Any, Boolean, Tree]:
        value, left = carry
        following = body(value)
        return (following, left - 1), left > 1, following

    return loop(counted, (start, count))


def opaque(value: Number) -> Number:
    """The same value, but if it is a constant, one that no algebra is done with."""
    graph = Graph.current()
    return value if graph is None or isinstance(value, Node) else graph.variable(value)


def _selected(condition: Node, if_true: Any, if_false: Any, branch: Branch | None) -> Any:
    def select(first: Any, second: Any) -> Any:
        return condition.graph.select(condition, first, second, branch)

    return map_leaves(lambda first, second: across_angles(select, first, second), if_true, if_false)
