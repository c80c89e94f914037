"""Writes a program as the LLVM function `i64 (i64 frame, i64 start, i64 stop)`, which returns its flags."""

from collections.abc import Sequence
from functools import reduce

from lagrange_envs.compiler.arguments import Slot, Usual
from lagrange_envs.compiler.backends.numba.assembly import Assembly, Value, constant
from lagrange_envs.compiler.backends.numba.effects import Effect, effects_of
from lagrange_envs.compiler.backends.numba.memory import Memory
from lagrange_envs.compiler.backends.numba.nodes import NodeWriter
from lagrange_envs.compiler.graph import PER_BLOCK, PER_STEP
from lagrange_envs.compiler.program import Program, has_steps
from lagrange_envs.compiler.schedule import Schedule

FRAME, START, STOP = (Value("i64", None, f"%{name}") for name in ("frame", "start", "stop"))
BLOCKS_HANDED_OVER = 8
"""At each unusual block, so that a batch in which all are unusual loses little by the attempts."""


def function_text(program: Program, symbol: str, usual: Usual | None = None) -> str:
    """With `usual`, the function is a shortcut: it holds only the usual case, and hands all else to the general one.

    It computes the same from the same graph. But it can keep what shared tables give in registers, and it has no
    unlikely branches to keep values alive for.
    """
    writer = FunctionWriter(program)
    if usual is None:
        writer.write_blocks()
    else:
        writer.write_shortcut(usual)
    return writer.finish(symbol)


class FunctionWriter:
    def __init__(self, program: Program) -> None:
        self.program, self.effects, self.code = program, effects_of(program), Assembly()
        self.roots = [root for effect in self.effects for root in effect.roots]
        self.schedule = Schedule(self.roots)
        self.memory = Memory(self.code, program, self.code.cast("inttoptr", FRAME, "ptr"))
        self.nodes = NodeWriter(self.code, self.schedule, self.memory, program.precision)
        self._status = self.code.stack(8)
        self.code.store(self._status, constant(0))

    def finish(self, symbol: str) -> str:
        for tape in self.nodes.tapes.values():
            tape.free()
        self.code.do(f"ret {self.code.load(self._status, 'i64')}")
        return self.code.text(f"i64 @{symbol}({FRAME}, {START}, {STOP}) noinline nounwind alignstack(64)")

    def write_blocks(self) -> None:
        code, memory = self.code, self.memory
        if self.program.width > 1:
            self.nodes.run(self.schedule.invariants(self.roots, PER_BLOCK))
        with code.counting(START, STOP, self.program.width) as first:
            memory.begin_block(first, STOP)
            if has_steps(self.program.arguments):
                self.nodes.run(self.schedule.invariants(self.roots, PER_STEP))
                with code.counting(constant(0), memory.length) as memory.step:
                    self._apply(self.effects)
            else:
                self._apply(self.effects)

    def write_shortcut(self, usual: Usual) -> None:
        code, memory, nodes, width = self.code, self.memory, self.nodes, self.program.width
        checks = [memory.is_shared(name) for name in usual.shared]
        for slot, value in usual.flags:
            checks.append(code.binary("icmp eq", memory.read(slot, "i1", varies=False), int(value)))
            nodes.values[self.program.inputs[slot]] = constant(value, "i1")
        is_usual = reduce(lambda first, second: code.binary("and", first, second), checks, constant(1, "i1"))
        with code.only_if(code.binary("xor", is_usual, 1), likely=False):
            self._hand_over(START, STOP)
        stop = code.select(is_usual, STOP, START)

        for node in self.schedule.nodes:
            if node.op == "input" and node.detail.argument in usual.shared:
                nodes.values[node] = memory.read(node.detail, nodes.elements[node.kind], varies=False)
        nodes.run(self.schedule.invariants(self.roots, PER_BLOCK))
        before, (test, block, nodes.side_exit, after) = code.block, (code.new_name() for _ in range(4))
        code.jump(test)
        code.enter(test)
        first, handle = code.variable(START, before)
        code.fork(code.binary("icmp slt", first, stop), block, after)
        code.enter(block)
        memory.begin_block(first, stop)
        memory.prefetch(slot for effect in self.effects if effect.condition is True for slot in effect.values)
        self._apply(self.effects)
        code.continue_with(handle, code.binary("add", first, width))
        code.jump(test)

        code.enter(nodes.side_exit)
        end = code.minimum(code.binary("add", first, BLOCKS_HANDED_OVER * width), stop)
        self._hand_over(first, end)
        code.continue_with(handle, end)
        code.jump(test)
        code.enter(after)

    def _hand_over(self, start: Value, stop: Value) -> None:
        self._raise(self.code.compute("i64", None, f"call i64 {self.memory.general.name}({FRAME}, {start}, {stop})"))

    def _raise(self, flags: Value) -> None:
        self.code.store(self._status, self.code.binary("or", self.code.load(self._status, "i64"), flags))

    def _apply(self, effects: Sequence[Effect]) -> None:
        """All is computed before anything is stored, so a table can be both read and written."""
        code, nodes = self.code, self.nodes
        nodes.run(self.roots)
        nodes.take_exits()

        def values(*chosen: Effect) -> dict[Slot, Value]:
            pairs = [pair for effect in chosen for pair in effect.values.items()]
            return {slot: nodes.value(value, True, self.program.inputs[slot].kind) for slot, value in pairs}

        self.memory.write(values(*(effect for effect in effects if effect.condition is True)))
        for effect in effects:
            holds = code.any(nodes.value(effect.condition, getattr(effect.condition, "varies", False)))
            if effect.flag:
                self._raise(code.select(holds, constant(effect.flag), constant(0)))
            elif effect.condition is not True:
                with code.only_if(holds):
                    self.memory.write(values(effect))
