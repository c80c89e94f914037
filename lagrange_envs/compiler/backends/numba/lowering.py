"""Rewrites a graph in terms of what a CPU has instructions for."""

from typing import Any

from lagrange_envs.compiler.backends.numba import elementary
from lagrange_envs.compiler.backends.numba.elementary import FORMATS, fused
from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.graph import Node
from lagrange_envs.compiler.kinds import Kind
from lagrange_envs.compiler.rewrite import Rewrite


class Lowering(Rewrite):
    """Products fuse into the sums that use them here, by a rule that looks no further than the operands.

    So every kernel rounds alike at every width: a single env, a batch and `Model.step` agree bit for bit.
    """

    def __init__(self, precision: str) -> None:
        super().__init__()
        self._format = FORMATS[precision]
        self._sincos_of: dict[Node, tuple[Any, Any]] = {}

    def copy(self, node: Node) -> Any:
        args = [self(arg) for arg in node.args]
        if not any(isinstance(arg, Node) for arg in args):
            return super().copy(node)
        match node.op:
            case "angle" | "variable":
                return args[0]
            case "add" | "turned" if node.kind is Kind.REAL:
                return _sum(*args)
            case "subtract" if node.kind is Kind.REAL:
                return _sum(args[0], -args[1])
            case "sin":
                return self._sincos(node.args[0])[0]
            case "cos":
                return self._sincos(node.args[0])[1]
            case "log":
                return elementary.log(args[0], self._format)
            case "resolution":
                return 2.0**-self._format.mantissa
            case "atan2":
                return elementary.atan2(args[0], args[1], self._format)
            case "tanh":
                return elementary.tanh(args[0], self._format)
            case "fraction":
                return elementary.fraction(args[0], self._format)
        return super().copy(node)

    def _sincos(self, angle: Node) -> tuple[Any, Any]:
        if angle not in self._sincos_of:
            self._sincos_of[angle] = self._new_sincos(angle)
        return self._sincos_of[angle]

    def _new_sincos(self, angle: Node) -> tuple[Any, Any]:
        if angle.op == "angle":
            return self(angle.args[1]), self(angle.args[2])
        if angle.op == "variable" and isinstance(angle.args[0], Node):
            return self._sincos(angle.args[0])
        if angle.op != "turned" or not all(isinstance(self(arg), Node) for arg in angle.args):
            return elementary.sincos(self(angle), self._format)
        start, turn, reach = angle.args[0], self(angle.args[1]), angle.detail
        quick = elementary.rotated(*self._sincos(start), turn, self._format.fits[reach])
        return when(turn * turn > reach**2, lambda: elementary.sincos(self(angle), self._format), quick, likely=False)


def _sum(first: Any, second: Any) -> Any:
    for term, other in ((second, first), (first, second)):
        if isinstance(term, Node) and term.op == "multiply":
            return fused(term.args[0], term.args[1], other)
        if isinstance(term, Node) and term.op == "negative" and term.args[0].op == "multiply":
            return fused(-term.args[0].args[0], term.args[0].args[1], other)
    return first + second
