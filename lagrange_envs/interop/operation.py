"""A pure function of one env as an operation on arrays, which comes with its derivatives as further operations."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from lagrange_envs.compiler.arguments import Argument, Array, Lookup, Usual
from lagrange_envs.compiler.derivatives import jvp, vjp
from lagrange_envs.compiler.kernel import Kernel

Indices = tuple[int, ...]


class Port(NamedTuple):
    """An array of shape (…, size)."""

    size: int
    kind: str = "real"
    """"real"; "fixed", a real with no derivative; "lookup", for `take`, never with leading axes; "int64"; "bool"."""

    def dtype(self, precision: str) -> str:
        return precision if self.kind in ("real", "fixed", "lookup") else self.kind


class Operation:
    """`function` takes a list of numbers for each input, and gives one for each output.

    Inputs have the same leading axes, or none if all envs share them. The first is of reals.
    `width(precision)` is the envs in a block.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Sequence[Any]],
        inputs: Sequence[Port],
        outputs: Sequence[Port],
        width: Callable[[str], int],
        has_shortcut: bool = False,
    ) -> None:
        self.name, self.function, self.inputs, self.outputs = name, function, tuple(inputs), tuple(outputs)
        self._width, self._usual = width, Usual((), ()) if has_shortcut else None
        self._made: dict[Any, Any] = {}
        self.reals = tuple(index for index, port in enumerate(outputs) if port.kind == "real")
        """The outputs that have derivatives."""
        self.tangent_of: tuple[Operation, Indices] | None = None

    def __repr__(self) -> str:
        return self.name

    def tangent(self, moving: Indices) -> "Operation":
        """From the inputs and then the changes of those that are `moving`, to the changes of the real outputs."""

        def changes(*values: Any) -> Any:
            inputs, directions = values[: len(self.inputs)], list(values[len(self.inputs) :])
            return jvp(self._of(moving, self.reals), [inputs[index] for index in moving], directions, inputs)[1]

        further, outputs = [self.inputs[index] for index in moving], [self.outputs[index] for index in self.reals]
        tangent = self._derived(("forward", moving), changes, further, outputs)
        tangent.tangent_of = self, moving
        return tangent

    def gradient(self, moving: Indices, weighted: Indices) -> "Operation":
        """From the inputs and then the weights of some outputs, to each env's gradient in the `moving` inputs."""

        def gradients(*values: Any) -> Any:
            inputs, weights = values[: len(self.inputs)], list(values[len(self.inputs) :])
            return vjp(self._of(moving, weighted), [inputs[index] for index in moving], weights, inputs)[1]

        further, outputs = [self.outputs[index] for index in weighted], [self.inputs[index] for index in moving]
        return self._derived(("reverse", moving, weighted), gradients, further, outputs)

    def kernel(self, shared: tuple[bool, ...], precision: str) -> Kernel:
        """Its arrays are the inputs x0, x1… and then the outputs y0, y1…"""

        def by_name(**arrays: Any) -> dict[str, Any]:
            results = self.function(*(arrays[f"x{index}"] for index in range(len(self.inputs))))
            return {f"y{index}": list(result) for index, result in enumerate(results)}

        if (shared, precision) not in self._made:
            arguments: dict[str, Argument] = {}
            for index, (port, is_shared) in enumerate(zip(self.inputs, shared, strict=True)):
                if port.kind == "lookup":
                    arguments[f"x{index}"] = Lookup(precision, port.size)
                else:
                    arguments[f"x{index}"] = Array(port.size, (port.dtype(precision),), per_env=not is_shared)
            for index, port in enumerate(self.outputs):
                arguments[f"y{index}"] = Array(port.size, (port.dtype(precision),))
            kernel = Kernel(self.name, by_name, arguments, self._width(precision), precision, usual=self._usual)
            self._made[shared, precision] = kernel
        return self._made[shared, precision]

    def _of(self, moving: Indices, wanted: Indices) -> Callable[..., Any]:
        def function(point: Sequence[Any], inputs: Sequence[Any]) -> list[Any]:
            values = dict(enumerate(inputs)) | dict(zip(moving, point, strict=True))
            results = self.function(*values.values())
            return [list(results[index]) for index in wanted]

        return function

    def _derived(self, key: Any, function: Any, further: list[Port], outputs: list[Port]) -> "Operation":
        if key not in self._made:
            self._made[key] = Operation(
                f"{self.name}_{key[0]}", function, [*self.inputs, *further], outputs, self._width
            )
        return self._made[key]


def layout_of(shapes: Sequence[tuple[int, ...]]) -> tuple[tuple[int, ...], tuple[bool, ...]]:
    """The leading shape of an operation's inputs, and which of them all envs share."""
    leading = max((tuple(shape[:-1]) for shape in shapes), key=len)
    return leading, tuple(len(shape) == 1 and bool(leading) for shape in shapes)
