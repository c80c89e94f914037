"""Arrays of any length that all envs share, and from which each takes the entry that it asks for."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_envs.compiler.graph import Number, apply

MOST_ENTRIES = 2**24
"""float32 can still count that many."""


def packed(values: ArrayLike, precision: str = "float64") -> NDArray[Any]:
    """The form that `take` reads: the last index and then the entries, of which there is at least one."""
    entries = np.ravel(values) if np.size(values) else np.zeros(1)
    if len(entries) > MOST_ENTRIES:
        raise ValueError(f"A lookup holds {MOST_ENTRIES:,} numbers at most, not {len(entries):,}.")
    return np.concatenate([[len(entries) - 1], entries], dtype=precision)


def take(lookup: Any, index: Number) -> Number:
    """An entry of a `packed` array, or of the node of a `Lookup` argument. Beyond either end, the one at that end."""
    return apply("take", lookup, 1.0 * index)


class BoundLookup:
    """What a kernel is bound to for a `Lookup` that has no size."""

    shared = True

    def __init__(self, values: ArrayLike, precision: str) -> None:
        self.memory = packed(values, precision)
        self.address = self.memory.__array_interface__["data"][0]
