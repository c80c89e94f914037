"""Runs a graph as JAX's own operations, on any device. It needs JAX's 64-bit types turned on, for the integers."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lagrange_envs.compiler.backends.numpy import recorded
from lagrange_envs.compiler.graph import Loop, Node, kind_of
from lagrange_envs.compiler.kinds import Kind
from lagrange_envs.compiler.rules import RULES
from lagrange_envs.compiler.schedule import Schedule
from lagrange_envs.compiler.trees import leaves, with_leaves

Values = dict[Any, Any]


def run(function: Callable[..., Any], arguments: Sequence[Any], precision: str, shape: tuple[int, ...]) -> Any:
    """`function(*arguments)`, for trees of arrays that broadcast to `shape`, and lookups."""
    result, inputs = recorded(function, arguments)
    return with_leaves(result, _Runner(Schedule(leaves(result)), precision, shape).run(leaves(result), inputs))


class _Runner:
    def __init__(self, schedule: Schedule, precision: str, shape: tuple[int, ...]) -> None:
        self._schedule, self._shape = schedule, shape
        self._dtypes = {Kind.BOOLEAN: jnp.bool, Kind.INTEGER: jnp.int64, Kind.REAL: jnp.dtype(precision)}
        digits = jnp.finfo(precision).nmant
        self._special: dict[str, Callable[..., Any]] = {
            "where": jnp.where,
            "shift_right": jax.lax.shift_right_logical,
            "take": lambda lookup, index: jnp.take(lookup[1:], index.astype(jnp.int32), mode="clip"),
            "to_real": lambda number: number,
            "to_float32": lambda number: number.astype(jnp.float32),
            "resolution": lambda number: jnp.finfo(precision).eps,
            "fraction": lambda bits: jax.lax.shift_right_logical(bits, 64 - digits).astype(precision) * 2.0**-digits,
        }

    def run(self, roots: Sequence[Any], known: Values) -> list[Any]:
        values = dict(known)
        for node in self._schedule.order(roots, values):
            if node.op == "when":
                values |= self._branch(self._schedule.group(node), values)
            elif node.op == "result":
                members = self._schedule.group(node)
                values |= zip(members, self._loop(node.detail, values)[1], strict=True)
                values[node.detail] = dict(values)
            elif node.op == "recall":
                values[node] = self._recalled(node, values)
            else:
                values[node] = self._operation(node, values)
        return [self._value(root, values) for root in roots]

    def _value(self, arg: Any, values: Values) -> Any:
        return values[arg] if type(arg) is Node else jnp.asarray(arg, self._dtypes[kind_of(arg)])

    def _full(self, arrays: Sequence[Any]) -> list[Any]:
        return [jnp.broadcast_to(array, self._shape) for array in arrays]

    def _operation(self, node: Node, values: Values) -> Any:
        function = self._special.get(node.op) or RULES[node.op].evaluate
        if isinstance(function, np.ufunc):
            function = getattr(jnp, function.__name__)
        return jnp.asarray(function(*(self._value(arg, values) for arg in node.args)), self._dtypes[node.kind])

    def _branch(self, members: list[Node], values: Values) -> Values:
        """Only an unlikely branch is skipped, as on a GPU a test costs more than most branches."""
        condition, skipped = values[members[0].args[0]], [self._value(member.args[2], values) for member in members]

        def taken() -> list[Any]:
            computed = self.run([member.args[1] for member in members], values)
            return self._full([jnp.where(condition, *pair) for pair in zip(computed, skipped, strict=True)])

        if members[0].detail.likely is False:
            return dict(zip(members, jax.lax.cond(condition.any(), taken, lambda: self._full(skipped)), strict=True))
        return dict(zip(members, taken(), strict=True))

    def _loop(self, loop: Loop, values: Values, last_round: Any = None) -> tuple[list[Any], list[Any]]:
        """The carries and the results of its last round, or of each env's `last_round`."""
        carries, members = self._schedule.carries[loop], self._schedule.members[loop]

        def round_(state: Any) -> Any:
            number, current, _, _ = state
            *computed, again = self._full(
                self.run(self._schedule.body(loop), values | dict(zip(carries, current, strict=True)))
            )
            again = again if last_round is None else again & (number < last_round)
            following = [jnp.where(again, new, old) for new, old in zip(computed, current, strict=False)]
            return number + 1, following, computed[len(carries) :], again.any()

        starts = self._full([self._value(carry.args[0], values) for carry in carries])
        blanks = [jnp.zeros(self._shape, self._dtypes[member.kind]) for member in members]
        return jax.lax.while_loop(lambda state: state[3], round_, (0, starts, blanks, True))[1:3]

    def _recalled(self, node: Node, values: Values) -> Any:
        """By running the loop again up to that round, as the size of a tape would have to be known in advance."""
        carry, _, index = node.args
        loop = carry.detail
        if (loop, index) not in values:
            values[loop, index] = self._loop(loop, values[loop], values[index])[0]
        return values[loop, index][[each.index for each in self._schedule.carries[loop]].index(carry.index)]
