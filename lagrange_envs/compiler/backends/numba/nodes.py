"""Writes a lowered graph's nodes as LLVM instructions."""

from collections.abc import Sequence
from typing import Any

from lagrange_envs.compiler.backends.numba.assembly import ELEMENTS, Assembly, Value, constant
from lagrange_envs.compiler.backends.numba.memory import Memory
from lagrange_envs.compiler.backends.numba.tape import Tape
from lagrange_envs.compiler.graph import Loop, Node, kind_of
from lagrange_envs.compiler.kinds import Kind
from lagrange_envs.compiler.schedule import Schedule

ON_REALS = {
    "add": "fadd",
    "subtract": "fsub",
    "multiply": "fmul",
    "divide": "fdiv",
    "less": "fcmp olt",
    "less_equal": "fcmp ole",
    "equal": "fcmp oeq",
}
ON_INTEGERS = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "less": "icmp slt",
    "less_equal": "icmp sle",
    "equal": "icmp eq",
    "and": "and",
    "or": "or",
    "xor": "xor",
    "shift_left": "shl",
    "shift_right": "lshr",
}
INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "exp": "exp", "floor": "floor", "ceil": "ceil", "fused": "fmuladd"}
CASTS = {"to_real": "sitofp", "narrow": "trunc", "reinterpret": "bitcast"}


class NodeWriter:
    """A node that varies is a vector of `lanes`, or a scalar if that is None."""

    def __init__(self, code: Assembly, schedule: Schedule, memory: Memory, precision: str) -> None:
        self.code, self.schedule, self.lanes, self._memory = code, schedule, memory.lanes, memory
        bits = "i64" if precision == "float64" else "i32"
        self.elements = {Kind.BOOLEAN: "i1", Kind.INTEGER: "i64", Kind.BITS: bits, Kind.REAL: ELEMENTS[precision]}
        self.values: dict[Node, Value] = {}
        """Of the nodes that have run on every way to the present instruction."""
        self.side_exit: str | None = None
        """Where to go in place of taking an unlikely branch."""
        self._exits: list[Value] = []
        recalled = {node.args[0]: None for node in schedule.nodes if node.op == "recall"}
        self.tapes = {carry: Tape(code, self.elements[carry.kind], self.lanes) for carry in recalled}

    def run(self, roots: Sequence[Any]) -> None:
        for node in self.schedule.order(roots, self.values):
            if node.op == "when":
                self._branch(self.schedule.group(node))
            elif node.op == "result":
                self._loop(node.detail)
            else:
                self.values[node] = self._operation(node)

    def take_exits(self) -> None:
        """Leave now if an unlikely branch was needed. Put off until here, the tests split no run of arithmetic."""
        while self.side_exit and self._exits:
            onward = self.code.new_name()
            self.code.fork(self._exits.pop(0), self.side_exit, onward, likely=False)
            self.code.enter(onward)

    def value(self, arg: Any, varies: bool, kind: Kind | None = None) -> Value:
        """Of a node that has run, or of a constant."""
        lanes = self.lanes if varies else None
        if isinstance(arg, Node):
            return self.code.spread(self.values[arg], lanes)
        return constant(arg, self.elements[kind_of(arg) if kind is None else kind], lanes)

    def _operation(self, node: Node) -> Value:
        code, op = self.code, node.op
        if op == "input":
            return self._memory.read(node.detail, self.elements[node.kind], node.varies)
        if op == "recall":
            return self.tapes[node.args[0]].read(self.value(node.args[2], True))
        if op == "where":
            condition, *choices = node.args
            return code.select(self.values[condition], *(self.value(arg, node.varies, node.kind) for arg in choices))
        kind = max(map(kind_of, node.args))
        operands = [self.value(arg, node.varies, kind) for arg in node.args]
        first = operands[0]
        if op in INTRINSICS:
            return code.intrinsic(INTRINSICS[op], *operands)
        if op in CASTS:
            return code.cast(CASTS[op], first, self.elements[node.kind])
        if op == "take":
            return self._memory.take(node.args[0].detail.argument, *operands)
        if op == "variable":
            return first
        if op == "to_float32":
            return code.cast("fpext", code.cast("fptrunc", first, "float"), first.element)
        if op == "not":
            return code.binary("xor", first, 1)
        if op == "negative" and kind is Kind.REAL:
            return code.compute(first.element, first.lanes, f"fneg {first}")
        if op == "negative":
            return code.binary("mul", first, -1)
        return code.binary((ON_REALS if kind is Kind.REAL else ON_INTEGERS)[op], *operands)

    def _branch(self, members: list[Node]) -> None:
        code, outside = self.code, dict(self.values)
        condition = self.values[members[0].args[0]]
        skipped = [self.value(member.args[2], member.varies, member.kind) for member in members]
        is_needed = code.any(condition)
        if self.side_exit and members[0].detail.likely is False:
            self._exits.append(is_needed)
            self.values |= zip(members, skipped, strict=True)
            return
        before, earlier_exits, self._exits = code.block, self._exits, []
        with code.only_if(is_needed, members[0].detail.likely):
            self.run([member.args[1] for member in members])
            self.take_exits()
            taken = [self.value(member.args[1], member.varies, member.kind) for member in members]
            if condition.lanes:
                taken = [code.select(condition, *pair) for pair in zip(taken, skipped, strict=True)]
            inside = code.block
        self.values, self._exits = outside, earlier_exits
        for member, if_taken, if_skipped in zip(members, taken, skipped, strict=True):
            outside[member] = code.merge((if_taken, inside), (if_skipped, before))

    def _loop(self, loop: Loop) -> None:
        code, outside = self.code, dict(self.values)
        carries, results = self.schedule.carries[loop], self.schedule.members[loop]
        starts = [self.value(carry.args[0], True, carry.kind) for carry in carries]
        before, (top, back, after) = code.block, (code.new_name() for _ in range(3))
        code.jump(top)
        code.enter(top)
        variables = [code.variable(start, before) for start in starts]
        rounds, rounds_handle = code.variable(constant(0), before)
        for carry, (value, _) in zip(carries, variables, strict=True):
            self.values[carry] = value
            if carry in self.tapes:
                self.tapes[carry].write(rounds, value)

        side_exit, self.side_exit = self.side_exit, None  # which would throw away all the rounds so far
        self.run(self.schedule.body(loop))
        self.side_exit = side_exit
        again = self.value(results[0].args[1], True)
        final = [self.value(result.args[0], True, result.kind) for result in results]
        code.fork(code.any(again), back, after)
        code.enter(back)
        for carry, (value, handle) in zip(carries, variables, strict=True):
            code.continue_with(handle, code.select(again, self.value(carry.args[1], True, carry.kind), value))
        code.continue_with(rounds_handle, code.binary("add", rounds, 1))
        code.jump(top)
        code.enter(after)
        self.values = outside | dict(zip(results, final, strict=True))
