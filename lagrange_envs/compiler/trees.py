"""Nested lists, tuples and dicts of values."""

from collections.abc import Callable
from typing import Any


def map_leaves(function: Callable[..., Any], tree: Any, *others: Any) -> Any:
    """`function` across trees of one shape. Named tuples and dicts stay such, and other sequences become lists."""
    if isinstance(tree, dict):
        return {key: map_leaves(function, tree[key], *(other[key] for other in others)) for key in tree}
    if not isinstance(tree, list | tuple):
        return function(tree, *others)
    mapped = [map_leaves(function, *branches) for branches in zip(tree, *others, strict=True)]
    return tree._make(mapped) if hasattr(tree, "_make") else mapped


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def with_leaves(tree: Any, values: Any) -> Any:
    """A tree of the same shape, from values in the order of `leaves`."""
    remaining = iter(values)
    return map_leaves(lambda _: next(remaining), tree)
