"""What a kernel can be called with, beside a `Table`. A call also has a `count` of envs and a `length`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lagrange_envs.compiler.table import Layout


@dataclass(frozen=True)
class Array:
    """A C-contiguous ndarray of shape ([count], [length + skipped], [size]), as users pass and receive them."""

    size: int | None = None
    dtypes: tuple[str, ...] = ("float64",)
    """Any of these will do. An array that is written has only one."""
    per_env: bool = True
    per_step: bool = False
    """If so, the kernel runs `length` steps, and each sees its own row."""
    skipped: int = 0
    """Rows before the first step's."""

    def shape(self, count: int | None, length: int) -> tuple[int, ...]:
        """With a `count` of None there is one env, and no axis for it."""
        axes = (count if self.per_env else None, length + self.skipped if self.per_step else None, self.size)
        return tuple(axis for axis in axes if axis is not None)


@dataclass(frozen=True)
class Carried:
    """Numbers that pass from one step to the next inside a call, starting at zero. The caller supplies nothing."""

    size: int


@dataclass(frozen=True)
class StepIndex:
    """Makes the kernel run `length` steps, and counts them from 0. The caller supplies nothing."""


@dataclass(frozen=True)
class Chosen:
    """An int64 array of `length` different envs, which alone are served."""


@dataclass(frozen=True)
class Lookup:
    """A `packed` array for `take`. With a size, each call is given it. Without, it is bound as a table is."""

    dtype: str
    size: int | None = None


Argument = Layout | Array | Carried | StepIndex | Chosen | Lookup


class Slot(NamedTuple):
    """One number of one env within an argument."""

    argument: str
    field: str | None = None
    column: int = 0


class Usual(NamedTuple):
    """What the tables will mostly be like. A kernel is quicker while they are, and gives the same results anyway."""

    shared: tuple[str, ...]
    flags: tuple[tuple[Slot, bool], ...]
    """Among the settings."""


class WrongArgument(ValueError):
    """A kernel refused an argument before it read or wrote anything."""

    @classmethod
    def of(cls, name: str, expected: Array, value: Any, count: int | None, length: int) -> "WrongArgument":
        found = f"{value.dtype} {value.shape}" if isinstance(value, np.ndarray) else type(value).__name__
        wanted = f"{' or '.join(expected.dtypes)} {expected.shape(count, length)}"
        return cls(f"{name} must be a C-contiguous, writable if written, array of {wanted}; not {found}.")


def arrays_among(arguments: Mapping[str, Argument]) -> dict[str, Array]:
    """Those that each call is given."""
    arrays = {}
    for name, argument in arguments.items():
        if isinstance(argument, Array):
            arrays[name] = argument
        elif isinstance(argument, Chosen):
            arrays[name] = Array(dtypes=("int64",), per_env=False, per_step=True)
        elif isinstance(argument, Lookup) and argument.size is not None:
            arrays[name] = Array(argument.size, (argument.dtype,), per_env=False)
    return arrays
