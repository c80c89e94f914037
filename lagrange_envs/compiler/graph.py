"""Nodes, which record the arithmetic done to them, and the graph that makes each distinct one once.

A graph has no order and no memory: a node is a pure function of its `args`, which are nodes or Python constants.
Beside the operations in `RULES` there are these:

| op | args | value |
|---|---|---|
| input | | what the back end supplies for `detail` |
| where | condition, a, b | a where the condition holds, else b |
| when | condition, a, b | the same; a back end may skip the a's of its `Branch` if no env needs them |
| carry | start, next, again | in its `Loop`: `start`, then after each round in which `again` held, `next` |
| result | value, again | the value in the round in which `again` no longer held |
| recall | carry, rounds, index | after its loop has run: the carry in round `index` |
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.compiler import simplify
from lagrange_envs.compiler.kinds import Kind
from lagrange_envs.compiler.rules import ANY, RULES, Rule

PER_CALL, PER_BLOCK, PER_STEP = range(3)
"""How often a node may change, which is its `depth`. Each loop around it adds one."""


@dataclass(frozen=True, eq=False)
class Branch:
    """Ties together the `when` nodes that one test decides."""

    depth: int
    likely: bool | None = None


@dataclass(frozen=True, eq=False)
class Loop:
    """Ties together a loop's `carry` and `result` nodes. Nodes of its depth or more are inside it."""

    depth: int


class Node:
    """One value for each env, or if not `varies`, one that all share. `index` is its place in the order of making."""

    __slots__ = ("args", "depth", "detail", "graph", "index", "kind", "op", "varies")
    graph: Graph
    op: str
    args: tuple[Any, ...]
    detail: Any
    kind: Kind
    index: int
    depth: int
    varies: bool

    def __add__(self, other: Any) -> Any:
        if self.kind is Kind.BOOLEAN and kind_of(other) is Kind.BOOLEAN:  # as in NumPy
            return self | other
        return self.graph.record("add", self, other)

    def __mul__(self, other: Any) -> Any:
        if self.kind is Kind.BOOLEAN and kind_of(other) is Kind.BOOLEAN:
            return self & other
        return self.graph.record("multiply", self, other)

    def __sub__(self, other: Any) -> Any:
        return self.graph.record("subtract", self, other)

    def __rsub__(self, other: Any) -> Any:
        return self.graph.record("subtract", other, self)

    def __truediv__(self, other: Any) -> Any:
        return self.graph.record("divide", self, other)

    def __rtruediv__(self, other: Any) -> Any:
        return self.graph.record("divide", other, self)

    def __pow__(self, exponent: Any) -> Any:
        if isinstance(exponent, Node) or exponent != int(exponent):
            raise TypeError("A power must be a constant whole number: write others with ops.sqrt, ops.exp and ops.log")
        if exponent < 0:
            return 1 / self**-exponent
        if exponent < 2:
            return 1.0 * self if exponent else np.float64(1)
        root = self ** (exponent // 2)
        return root * root * self if exponent % 2 else root * root

    def __neg__(self) -> Any:
        return self.graph.record("negative", self)

    def __abs__(self) -> Number:
        return self.graph.record("absolute", self)

    def __lt__(self, other: Any) -> Any:
        return self.graph.record("less", self, other)

    def __le__(self, other: Any) -> Any:
        return self.graph.record("less_equal", self, other)

    def __gt__(self, other: Any) -> Any:
        return self.graph.record("less", other, self)

    def __ge__(self, other: Any) -> Any:
        return self.graph.record("less_equal", other, self)

    def __eq__(self, other: Any) -> Any:
        return self.graph.record("equal", self, other)

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    def __and__(self, other: Any) -> Any:
        return self.graph.record("and", self, other)

    def __or__(self, other: Any) -> Any:
        return self.graph.record("or", self, other)

    def __xor__(self, other: Any) -> Any:
        return self.graph.record("xor", self, other)

    def __invert__(self) -> Any:
        return self.graph.record("not", self)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__
    __hash__ = object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **keywords: Any) -> Any:
        """Serves `np.sin(node)`, and NumPy's numbers on the left of an operator."""
        if method != "__call__" or keywords:
            return NotImplemented
        if ufunc in MIRRORED:
            return getattr(self, MIRRORED[ufunc])(operands[0]) if operands[1] is self else NotImplemented
        return self.graph.record(UFUNCS[ufunc], *operands) if ufunc in UFUNCS else NotImplemented

    if TYPE_CHECKING:  # so that code which only ever runs on NumPy values can hand a `Number` to NumPy

        def __array__(self) -> NDArray[Any]: ...

    def __bool__(self) -> NoReturn:
        raise TypeError("Cannot branch on a value that differs between envs")

    def __repr__(self) -> str:
        return f"<{self.kind.name.lower()} node {self.index}: {self.op}>"


Number = float | NDArray[Any] | Node
"""One for each env. Physics and tasks are written once, for all three."""
Boolean = bool | np.bool_ | NDArray[np.bool_] | Node
Vector = Sequence[Number]

UFUNCS = {rule.evaluate: op for op, rule in RULES.items() if isinstance(rule.evaluate, np.ufunc)}
MIRRORED = {np.greater: "__lt__", np.greater_equal: "__le__", np.not_equal: "__ne__"}
CONSTANT_TYPES = {Kind.BOOLEAN: bool, Kind.INTEGER: int, Kind.BITS: int, Kind.REAL: float}
SELECTION = Rule(np.where, ANY)

_recording: ContextVar[Graph | None] = ContextVar("recording", default=None)


class Graph:
    def __init__(self) -> None:
        self.size = 0
        self.depth = PER_STEP
        """Of the loop that is being recorded."""
        self._nodes: dict[Hashable, Node] = {}

    @staticmethod
    def current() -> Graph | None:
        return _recording.get()

    @contextmanager
    def recording(self) -> Iterator[Graph]:
        """Within this, `loop` records itself and does not run."""
        token = _recording.set(self)
        try:
            with np.errstate(all="ignore"):
                yield self
        except TypeError as error:
            raise TypeError(
                f"{error}. In compiled code, use lagrange_envs.ops (where, minimum, sqrt, sin…) and &, |, ~ "
                "in place of if, min, max, and, or, math and NumPy."
            ) from error
        finally:
            _recording.reset(token)

    @contextmanager
    def inside(self, loop: Loop) -> Iterator[None]:
        outer, self.depth = self.depth, loop.depth
        try:
            yield
        finally:
            self.depth = outer

    def input(self, label: Hashable, kind: Kind = Kind.REAL, depth: int = PER_BLOCK, varies: bool = True) -> Node:
        return self._new("input", (), kind, label, depth, varies)

    def variable(self, value: Any) -> Node:
        """`value` under a new identity, as a node even if it is a constant."""
        kind = kind_of(value)
        return self.node("variable", (self.promoted(value, kind),), kind, self.size)

    def record(self, op: str, *operands: Any, detail: Hashable = None) -> Any:
        """An operation of `RULES`, simplified. That may leave a constant."""
        rule, first, last = RULES[op], operands[0], operands[-1]
        is_ready = type(first) is Node and type(last) is Node and first.kind is last.kind and len(operands) < 3
        if is_ready and first.kind in rule.accepts and first.graph is last.graph:  # most are, and it is far quicker
            kind = first.kind
        else:
            kind, operands = self._alike(rule, operands)
            if Node not in map(type, operands):
                return rule.evaluate(*operands)
        if rule.simplify and (simpler := rule.simplify(*operands)) is not None:
            return simpler
        return self.node(op, operands, kind if rule.gives is None else rule.gives, detail)

    def select(self, condition: Any, if_true: Any, if_false: Any, branch: Branch | None = None) -> Any:
        """A `where` node, or with a branch a `when` node."""
        kind, choices = self._alike(SELECTION, (if_true, if_false))
        operands = (self.promoted(condition, Kind.BOOLEAN), *choices)
        if (simpler := simplify.select(*operands)) is not None:
            return simpler
        if branch is None:
            return self.node("where", operands, kind)
        return self.node("when", operands, kind, branch, branch.depth)

    def carry(self, loop: Loop, start: Any, kind: Kind | None = None) -> Node:
        """It must be given its next value by `close`."""
        kind = kind_of(start) if kind is None else kind
        return self._new("carry", (self.promoted(start, kind),), kind, loop, loop.depth, True)

    def close(self, carry: Node, following: Any, again: Any) -> None:
        carry.args = (carry.args[0], self.promoted(following, carry.kind), self.promoted(again, Kind.BOOLEAN))

    def result(self, loop: Loop, value: Any, again: Any) -> Any:
        if not isinstance(value, Node) or value.depth < loop.depth:
            return value
        return self._new("result", (value, self.promoted(again, Kind.BOOLEAN)), value.kind, loop, loop.depth - 1, True)

    def recall(self, carry: Node, rounds: Node, index: Node) -> Node:
        return self._new("recall", (carry, rounds, index), carry.kind, None, index.depth, True)

    def node(self, op: str, args: tuple[Any, ...], kind: Kind, detail: Hashable = None, depth: int = PER_CALL) -> Node:
        """The node with these parts, as they are. If there is one already, that one."""
        key = op, kind, detail, args
        if (found := self._nodes.get(key)) is not None:
            return found
        varies = False
        for arg in args:
            if type(arg) is Node:
                varies = varies or arg.varies
                if arg.depth > depth:
                    depth = arg.depth
        node = self._nodes[key] = self._new(op, args, kind, detail, depth, varies)
        return node

    def promoted(self, value: Any, kind: Kind) -> Any:
        """As a node or a Python constant of that kind."""
        own = kind_of(value)
        if own > kind:
            raise TypeError(f"Expected a value that is {kind.name.lower()}, not {own.name.lower()}")
        if type(value) is not Node:
            return CONSTANT_TYPES[kind](value)
        if value.graph is not self:
            raise TypeError("A value was kept from an earlier call: a task's methods must not store what they compute")
        if own is kind:
            return value
        if own is Kind.BOOLEAN:
            return self.node("where", (value, CONSTANT_TYPES[kind](1), CONSTANT_TYPES[kind](0)), kind)
        return self.record("to_real", value)

    def _alike(self, rule: Rule, operands: tuple[Any, ...]) -> tuple[Kind, tuple[Any, ...]]:
        highest = max(map(kind_of, operands))
        for kind in rule.accepts:
            if kind >= highest:
                break
        return kind, tuple([self.promoted(operand, kind) for operand in operands])

    def _new(self, op: str, args: tuple[Any, ...], kind: Kind, detail: Any, depth: int, varies: bool) -> Node:
        node = Node()
        node.graph, node.op, node.args, node.kind, node.detail = self, op, args, kind, detail
        node.index, node.depth, node.varies = self.size, depth, varies
        self.size += 1
        return node


def kind_of(value: Any) -> Kind:
    if type(value) is Node:
        return value.kind
    if isinstance(value, float | np.floating):
        return Kind.REAL
    if isinstance(value, bool | np.bool_):
        return Kind.BOOLEAN
    if isinstance(value, int | np.integer):
        return Kind.INTEGER
    if isinstance(value, np.ndarray) and not value.ndim:  # as which NumPy passes its numbers to a comparison
        return kind_of(value[()])
    raise TypeError(f"Expected a number, not {type(value).__name__}")


def apply(op: str, *operands: Any, detail: Hashable = None) -> Any:
    """An operation of `RULES`, on nodes or on NumPy values."""
    for operand in operands:
        if type(operand) is Node:
            return operand.graph.record(op, *operands, detail=detail)
    return RULES[op].evaluate(*operands)
