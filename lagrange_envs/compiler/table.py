"""Storage that kernels read without transposing: blocks of envs, each field contiguous within a block."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_envs.compiler.memory import TABLE_HEADER


class Layout(Mapping[str, int | slice]):
    """Named fields end to end. A size of None makes a single number; any other, a list."""

    def __init__(self, **sizes: int | None) -> None:
        self._places: dict[str, int | slice] = {}
        self.size = 0
        for name, size in sizes.items():
            self._places[name] = self.size if size is None else slice(self.size, self.size + size)
            self.size += 1 if size is None else size

    def __getitem__(self, name: str) -> int | slice:
        return self._places[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def pack(self, **values: ArrayLike) -> NDArray[np.float64]:
        """One row (size,) with the given fields set and the rest zero."""
        row = np.zeros(self.size)
        for name, value in values.items():
            row[self[name]] = value
        return row


class Table:
    """A row of float64 fields for each of `count` envs, stored once while all envs have the same.

    The lanes that pad the last block are kept as copies of the last env, so kernels need not mask them.
    """

    def __init__(self, rows: NDArray[np.float64], count: int, width: int) -> None:
        """`rows` is (fields,) to share or (count, fields)."""
        self.count, self.width, self.shared = count, width, rows.ndim == 1
        self.fields = rows.shape[-1]
        self._allocate()
        self.write(slice(None), rows)

    def _allocate(self) -> None:
        fields, blocks = self.fields, 1 if self.shared else -(-self.count // self.width)
        size = TABLE_HEADER + blocks * fields * self.width
        spare = np.zeros(size + TABLE_HEADER)
        start = -spare.ctypes.data % 64 // 8  # vectors that straddle cache lines load twice
        self.memory = spare[start : start + size]
        self.memory[:1].view(np.int64)[0] = 0 if self.shared else fields
        self._blocks = self.memory[TABLE_HEADER:].reshape(blocks, fields, self.width)

    def unshare(self) -> None:
        """Give each env its own row. This replaces `memory`."""
        if self.shared:
            block, self.shared = self._blocks, False
            self._allocate()
            self._blocks[:] = block

    def read(self, fields: int | slice = slice(None)) -> NDArray[np.float64]:
        """A copy of the fields: (count, k), or (count,) for one; without the first axis if shared."""
        lanes = self._blocks[:, fields]
        if self.shared:
            return lanes[0, ..., 0].copy()
        rows = lanes.swapaxes(1, -1).copy()
        return rows.reshape(len(rows) * self.width, *rows.shape[2:])[: self.count]

    def row(self, env: int) -> NDArray[np.float64]:
        """A view of one env's fields."""
        return self._blocks[0 if self.shared else env // self.width, :, env % self.width]

    def write(self, fields: int | slice, values: ArrayLike, chosen: NDArray[np.bool_] | None = None) -> None:
        """Set the fields of the `chosen` envs, by default all, from one row or a row for each env."""
        values = np.asarray(values)
        if chosen is None and values.ndim < self._blocks[:, fields].ndim - 1:
            self._blocks[:, fields] = values[..., None]
            return
        self.unshare()
        lanes = self._blocks[:, fields].swapaxes(1, -1)
        if chosen is None:
            lanes[:] = self._in_blocks(values)
        else:
            rows = np.broadcast_to(values, (self.count, *lanes.shape[2:]))
            np.copyto(lanes, self._in_blocks(rows), where=self._mask(chosen, lanes))

    def _mask(self, chosen: NDArray[np.bool_], lanes: NDArray[np.float64]) -> NDArray[np.bool_]:
        return self._in_blocks(chosen).reshape(lanes.shape[:2] + (1,) * (lanes.ndim - 2))

    def _in_blocks(self, rows: NDArray[Any]) -> NDArray[Any]:
        if padding := -self.count % self.width:
            rows = np.concatenate([rows, rows[-1:].repeat(padding, axis=0)])
        return rows.reshape(len(rows) // self.width, self.width, *rows.shape[1:])
