"""Storage that kernels read without transposing: blocks of envs, each field contiguous within a block."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

CACHE_LINE = 64


class Field(NamedTuple):
    name: str
    dtype: str
    shape: tuple[int, ...]
    """Of one env's value: () or (k,)."""


@dataclass(frozen=True)
class Layout:
    """The fields of a block of `width` envs. With a width of None it holds settings, which no env has its own of."""

    fields: tuple[Field, ...]
    width: int | None

    @classmethod
    def like(cls, example: Mapping[str, Any], precision: str, width: int | None) -> "Layout":
        """From one env's value for each field: a float, an int or a bool, or a sequence of one of them."""
        dtypes = {"f": precision, "i": "int64", "b": "bool"}
        arrays = {name: np.asarray(value) for name, value in example.items()}
        return cls(tuple(Field(name, dtypes[array.dtype.kind], array.shape) for name, array in arrays.items()), width)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        """Of a block. The widest come first and blocks fill cache lines, as a vector across two of them loads twice."""
        fields = sorted(self.fields, key=lambda field: -np.dtype(field.dtype).itemsize)
        packed = np.dtype([(name, dtype, (*shape, self.width or 1)) for name, dtype, shape in fields])
        unit = min(CACHE_LINE, 8 * (self.width or 1))
        size = max(-(-packed.itemsize // unit), 1) * unit
        names = [field.name for field in fields]
        return np.dtype({"names": names, "formats": [packed[name] for name in names], "itemsize": size})


class Table:
    """A value of each field for each of `count` envs, stored once while all envs have the same.

    The lanes that pad the last block are kept as copies of the last env, so kernels need not mask them.
    """

    def __init__(self, layout: Layout, count: int, values: Mapping[str, ArrayLike]) -> None:
        self.layout, self.count, self.width = layout, count, layout.width or 1
        self._allocate(shared=True)
        self.write_all(values)

    def _allocate(self, shared: bool) -> None:
        self.shared = shared
        size = self.layout.dtype.itemsize * (1 if shared else -(-self.count // self.width))
        spare = np.zeros(size + CACHE_LINE, np.uint8)
        address = spare.__array_interface__["data"][0]
        start = -address % CACHE_LINE
        self.address, self.memory = address + start, spare[start : start + size]
        self.blocks: NDArray[Any] = self.memory.view(self.layout.dtype)
        self._fields = {field.name: self.blocks[field.name] for field in self.layout.fields}

    def __reduce__(self) -> tuple[Any, ...]:
        return Table, (self.layout, self.count, self.read_all())

    def read_all(self) -> dict[str, NDArray[Any]]:
        return {name: self.read(name) for name in self._fields}

    def write_all(self, values: Mapping[str, ArrayLike]) -> None:
        for name, value in values.items():
            self.write(name, value)

    def unshare(self) -> None:
        """Give each env its own values. This moves the table, so kernels must be bound to it again."""
        if self.shared:
            block = self.memory
            self._allocate(shared=False)
            self.memory.reshape(-1, len(block))[:] = block

    def read(self, name: str) -> NDArray[Any]:
        """A copy of a field: (count, k), or (count,) for a single number; without the first axis if shared."""
        lanes = self._fields[name]
        return lanes[0, ..., 0].copy() if self.shared else rows_of(lanes, self.count)

    def of_env(self, name: str, env: int) -> Any:
        """One env's value of a field, as a Python number or list."""
        return self._fields[name][0 if self.shared else env // self.width, ..., env % self.width].tolist()

    def write(self, name: str, values: ArrayLike, chosen: NDArray[np.bool_] | None = None) -> None:
        """Set a field of the `chosen` envs, by default all, from one value or a value for each env."""
        values = np.asarray(values)
        if chosen is None and values.ndim < self._fields[name].ndim - 1:
            self._fields[name][:] = values[..., None]
            return
        self.unshare()
        lanes = self._fields[name].swapaxes(1, -1)
        rows = self._in_blocks(np.broadcast_to(values, (self.count, *lanes.shape[2:])))
        if chosen is None:
            lanes[:] = rows
        else:
            np.copyto(lanes, rows, where=self._in_blocks(chosen).reshape(lanes.shape[:2] + (1,) * (lanes.ndim - 2)))

    def _in_blocks(self, rows: NDArray[Any]) -> NDArray[Any]:
        if padding := -self.count % self.width:
            rows = np.concatenate([rows, rows[-1:].repeat(padding, axis=0)])
        return rows.reshape(len(rows) // self.width, self.width, *rows.shape[1:])


def rows_of(lanes: NDArray[Any], count: int) -> NDArray[Any]:
    """A field's blocks, (blocks, …, width), as a new array (count, …)."""
    rows = lanes.swapaxes(1, -1).copy()
    return rows.reshape(len(rows) * lanes.shape[-1], *rows.shape[2:])[:count]
