"""What a lowered program does to memory and to its flags."""

from typing import Any, NamedTuple

from lagrange_envs.compiler.arguments import Array, Slot
from lagrange_envs.compiler.backends.numba.lowering import Lowering
from lagrange_envs.compiler.graph import Node
from lagrange_envs.compiler.program import Program


class Effect(NamedTuple):
    """If `condition` holds for some env: store `values`, or else raise `flag`."""

    condition: Any
    values: dict[Slot, Any]
    flag: int = 0

    @property
    def roots(self) -> list[Any]:
        return [self.condition, *self.values.values()]


def effects_of(program: Program) -> list[Effect]:
    """An array's columns are one effect. So are the fields that one option changes."""
    lowered = Lowering(program.precision).run([*program.outputs.values(), *program.reports.values()])
    stores: dict[Any, Effect] = {}
    for slot, value in zip(program.outputs, lowered, strict=False):
        if isinstance(program.arguments[slot.argument], Array):
            stores.setdefault(slot.argument, Effect(True, {})).values[slot] = value
        elif _is_optional(value, program.inputs[slot]):  # then it is neither read nor written while the option is off
            condition, changed, _ = value.args
            effect = stores.setdefault(condition, Effect(condition, {}))
            effect.values[slot] = value.graph.select(condition, changed, False, value.detail)
        else:
            stores[slot] = Effect(True, {slot: value})
    conditions = zip(program.reports, lowered[len(program.outputs) :], strict=True)
    return [*stores.values(), *(Effect(condition, {}, flag) for flag, condition in conditions)]


def _is_optional(value: Any, old: Node) -> bool:
    return isinstance(value, Node) and value.op == "when" and not value.args[0].varies and value.args[2] is old
