"""Branches and loops for kernels. An env's result never depends on its neighbours in the block."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from lagrange_envs.compiler.dual import Dual, slope_of, value_of
from lagrange_envs.compiler.lanes import Lanes, Mask, Number, Traced, kind_of
from lagrange_envs.compiler.trace import Trace, vector_type


def map_leaves(function: Callable[..., Any], *trees: Any) -> Any:
    """Apply `function` across nested sequences of one shape, and across the two parts of dual numbers."""
    if any(isinstance(tree, Dual) for tree in trees):
        return Dual(function(*map(value_of, trees)), function(*map(slope_of, trees)))
    if isinstance(trees[0], list | tuple):
        return [map_leaves(function, *branches) for branches in zip(*trees, strict=True)]
    return function(*trees)


def where(condition: Any, if_true: Any, if_false: Any) -> Any:
    """`if_true` for the envs where `condition` holds, else `if_false`: numbers or nested sequences of them."""
    if isinstance(condition, bool | np.bool_):
        return if_true if condition else if_false

    def select(first: Any, second: Any) -> Any:
        if _same(first, second):
            return first
        return condition.select(first, second) if isinstance(condition, Mask) else np.where(condition, first, second)

    return map_leaves(select, if_true, if_false)


def when(condition: Any, compute: Callable[[], Any], otherwise: Any, likely: bool | None = None) -> Any:
    """`where(condition, compute(), otherwise)`, skipping `compute` in blocks where no env needs it."""
    if not isinstance(condition, Mask):
        return where(condition, compute(), otherwise) if np.any(condition) else otherwise
    trace = condition.trace
    skipped = trace.block
    with trace.if_then(condition.any(), likely):
        result = compute() if condition.width == 1 else where(condition, compute(), otherwise)
        computed = trace.block

    def join(first: Any, second: Any) -> Any:
        if _same(first, second):
            return first
        joined = _variable(trace, kind_of(first, second))
        _assign(joined, first, computed)
        _assign(joined, second, skipped)
        return joined

    return map_leaves(join, result, otherwise)


def repeat(body: Callable[[Any], tuple[Any, Any, Any]], carry: Any, like: Number) -> Any:
    """Run `carry, again, result = body(carry)` once, then until `again` holds for no env; give the last result.

    The body runs for a whole block, so it must leave envs that are finished as they are. `like` is any
    value that differs between envs. Parts of `carry` that become dual numbers must start as such.
    """
    like = value_of(like)
    if not isinstance(like, Traced):
        again = True
        while np.any(again):
            carry, again, result = body(carry)
        return result
    trace = like.trace
    before, loop = trace.block, trace.append_basic_block()
    trace.branch(loop)
    trace.position_at_end(loop)
    variables = map_leaves(lambda start: _variable(trace, kind_of(start)), carry)
    updated, again, result = body(variables)
    end, after = trace.block, trace.append_basic_block()
    trace.cbranch(again.any(), loop, after)
    map_leaves(lambda variable, start: _assign(variable, start, before), variables, carry)
    map_leaves(lambda variable, value: _assign(variable, value, end), variables, updated)
    trace.position_at_end(after)
    return result


@contextmanager
def if_any(condition: Mask) -> Iterator[None]:
    """Run the `with` body, for its writes to memory, in blocks where `condition` holds for some env."""
    with condition.trace.if_then(condition.any()):
        yield


def either(condition: Mask, if_some: Callable[[], None], if_none: Callable[[], None]) -> None:
    """Run one of two functions for its writes to memory, by whether `condition` holds for some env."""
    with condition.trace.if_else(condition.any()) as (then, otherwise):
        with then:
            if_some()
        with otherwise:
            if_none()


@contextmanager
def integers(trace: Trace, start: ir.Value, stop: ir.Value, step: int = 1) -> Iterator[ir.Value]:
    """Run the `with` body for each machine integer in `range(start, stop, step)`."""
    before = trace.block
    test, body, after = (trace.append_basic_block() for _ in range(3))
    trace.branch(test)
    trace.position_at_end(test)
    index = trace.phi(start.type)
    index.add_incoming(start, before)
    trace.cbranch(trace.icmp_signed("<", index, stop), body, after)
    trace.position_at_end(body)
    yield index
    index.add_incoming(trace.add(index, start.type(step)), trace.block)
    trace.branch(test)
    trace.position_at_end(after)


@contextmanager
def counting(count: Lanes) -> Iterator[Lanes]:
    """Run the `with` body for 0, 1, … `count` − 1, a count that all envs share."""
    stop = as_integer(count.trace, count)
    with integers(count.trace, stop.type(0), stop) as index:
        yield as_lanes(count.trace, index)


def as_integer(trace: Trace, number: Number) -> ir.Value:
    """A whole number that all envs share, as a machine integer."""
    integer = ir.IntType(64)
    if isinstance(number, Lanes):
        return trace.fptosi(trace.extract_element(number.vector, integer(0)), integer)
    return integer(int(number))


def as_lanes(trace: Trace, integer: ir.Value) -> Lanes:
    return Lanes(trace, trace.bitcast(trace.sitofp(integer, Lanes.element), ir.VectorType(Lanes.element, 1)))


def _same(first: Any, second: Any) -> bool:
    return first is second or (isinstance(first, float) and isinstance(second, float) and first == second)


def _variable(trace: Trace, kind: type[Traced]) -> Traced:
    return kind(trace, trace.phi(vector_type(kind.element, trace.width)))


def _assign(variable: Traced, value: Any, coming_from: ir.Block) -> None:
    trace = variable.trace
    with trace.goto_block(coming_from):
        vector = variable.vector_of(trace, value, trace.width)
    variable.vector.add_incoming(vector, coming_from)
