"""Operations in PyTorch, on the CPU, by the compiled kernels."""

import functools
import inspect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from lagrange_envs.errors import as_floats
from lagrange_envs.interop.arrays import PRECISIONS, ArrayLibrary
from lagrange_envs.interop.operation import Operation, layout_of
from lagrange_envs.interop.state import State
from lagrange_envs.runtime.requests import first_seeds


class _Call(torch.autograd.Function):
    """Its derivatives are calls too, so they can be differentiated again."""

    @staticmethod
    def forward(operation: Operation, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        arrays = [np.ascontiguousarray(tensor.numpy(force=True)) for tensor in tensors]
        leading, shared = layout_of([array.shape for array in arrays])
        count, precision = math.prod(leading), "float32" if arrays[0].itemsize == 4 else "float64"
        results = [np.empty((*leading, port.size), port.dtype(precision)) for port in operation.outputs]
        named = {f"y{index}": result.reshape(count, result.shape[-1]) for index, result in enumerate(results)}
        for index, array in enumerate(arrays):
            named[f"x{index}"] = array if shared[index] else array.reshape(count, array.shape[-1])
        _bound(operation, shared, precision)(count, 0, **named)
        return tuple(map(torch.from_numpy, results))

    @staticmethod
    def setup_context(context: Any, inputs: tuple[Any, ...], outputs: tuple[torch.Tensor, ...]) -> None:
        context.operation, *tensors = inputs
        context.save_for_backward(*tensors)
        context.save_for_forward(*tensors)
        context.set_materialize_grads(False)
        context.mark_non_differentiable(*(each for i, each in enumerate(outputs) if i not in context.operation.reals))

    @staticmethod
    def backward(context: Any, *weights: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        operation, tensors = context.operation, context.saved_tensors
        needed = context.needs_input_grad[1:]
        moving = tuple(i for i, port in enumerate(operation.inputs) if needed[i] and port.kind == "real")
        weighted = tuple(index for index in operation.reals if weights[index] is not None)
        found = {}
        if moving and weighted:
            rows = _Call.apply(operation.gradient(moving, weighted), *tensors, *(weights[i] for i in weighted))
            found = {i: each.sum_to_size(tensors[i].shape) for i, each in zip(moving, rows, strict=True)}
        return None, *map(found.get, range(len(tensors)))

    @staticmethod
    def jvp(context: Any, _: None, *changes: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        operation = context.operation
        moving = tuple(i for i, port in enumerate(operation.inputs) if changes[i] is not None and port.kind == "real")
        results = _Call.apply(operation.tangent(moving), *context.saved_tensors, *(changes[i] for i in moving))
        return tuple(map(dict(zip(operation.reals, results, strict=True)).get, range(len(operation.outputs))))

    @staticmethod
    def vmap(info: Any, axes: tuple[int | None, ...], operation: Operation, *tensors: torch.Tensor) -> Any:
        results = _Call.apply(operation, *LIBRARY.with_batch_axis(tensors, axes[1:], info.batch_size))
        return results, (0,) * len(results)


# `apply` looks the signature up at every call, which would take longer than a small batch's physics.
_Call.forward.__signature__ = inspect.signature(_Call.forward)  # type: ignore[attr-defined]


@functools.lru_cache(maxsize=1024)
def _bound(operation: Operation, shared: tuple[bool, ...], precision: str) -> Any:
    return operation.kernel(shared, precision).bind({})


class TorchState(State):
    def detach(self) -> "TorchState":
        """The same state, with no gradient to earlier steps."""
        return TorchState(*(part.detach() for part in self))


class Torch(ArrayLibrary):
    xp, State = torch, TorchState

    def precision(self, values: Sequence[Any]) -> str:
        dtypes = [value.dtype for value in values if isinstance(value, torch.Tensor) and value.is_floating_point()]
        dtype = functools.reduce(torch.promote_types, dtypes or [torch.get_default_dtype()])
        if (name := str(dtype).removeprefix("torch.")) not in PRECISIONS:
            raise ValueError(f"Tensors must be float32 or float64, not {name}.")
        return name

    def array(self, name: str, value: Any, dtype: str) -> torch.Tensor:
        if isinstance(value, list | tuple) and any(isinstance(entry, torch.Tensor) for entry in value):
            return torch.stack([self.array(name, entry, dtype) for entry in value])  # which keeps their gradients
        if not isinstance(value, torch.Tensor):
            return torch.from_numpy(np.array(value if dtype == "int64" else as_floats(name, value), dtype))
        if value.device.type != "cpu":
            raise ValueError(f"{name} is on {value.device}, and torch is served on the CPU only: use .cpu(), or JAX.")
        return value.to(getattr(torch, dtype))

    def call(self, operation: Operation, *arrays: Any) -> Sequence[torch.Tensor]:
        return _Call.apply(operation, *arrays)

    def scan(self, operation: Operation, start: Any, efforts: Any, constants: Sequence[Any]) -> torch.Tensor:
        states = [start]
        for effort in efforts.unbind():
            states.append(self.advance(operation, states[-1], effort, constants))
        return torch.stack(states)

    def seed_words(self, seed: Any, count: int) -> torch.Tensor:
        return torch.from_numpy(first_seeds(seed.tolist() if isinstance(seed, torch.Tensor) else seed, count))

    def moved(self, array: Any, source: int, destination: int) -> torch.Tensor:
        return torch.movedim(array, source, destination)  # `moveaxis` fails under nested vmaps

    def any(self, flags: Any) -> bool:
        return bool(flags.any())


LIBRARY = Torch()
