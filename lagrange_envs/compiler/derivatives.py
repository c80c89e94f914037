"""Exact derivatives of functions of trees of numbers: of nodes while recording, else of NumPy values.

On NumPy values the function is recorded and its graph is run, so any array that it uses must be among `fixed`.
"""

from collections.abc import Callable
from typing import Any

from lagrange_envs.compiler.backends.numpy import record_and_run
from lagrange_envs.compiler.forward import forward
from lagrange_envs.compiler.graph import Graph
from lagrange_envs.compiler.reverse import reverse
from lagrange_envs.compiler.trees import leaves, map_leaves, with_leaves


def jvp(function: Callable[..., Any], point: Any, direction: Any, *fixed: Any) -> tuple[Any, Any]:
    """`function(point, *fixed)`, and its rate of change as the point moves along `direction`."""
    graph = Graph.current()
    if graph is None:
        return record_and_run(lambda *values: jvp(function, *values), point, direction, *fixed)
    variables = map_leaves(lambda leaf: graph.variable(1.0 * leaf), point)
    result = function(variables, *fixed)
    seeds = dict(zip(leaves(variables), leaves(direction), strict=True))
    return result, with_leaves(result, forward(leaves(result), seeds))


def vjp(function: Callable[..., Any], point: Any, weights: Any, *fixed: Any) -> tuple[Any, Any]:
    """`function(point, *fixed)`, and the gradient with respect to the point of its sum under `weights`."""
    graph = Graph.current()
    if graph is None:
        return record_and_run(lambda *values: vjp(function, *values), point, weights, *fixed)
    variables = map_leaves(lambda leaf: graph.variable(1.0 * leaf), point)
    result = function(variables, *fixed)
    return result, with_leaves(point, reverse(leaves(result), leaves(weights), leaves(variables)))
