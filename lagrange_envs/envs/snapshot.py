"""A saved moment of an env or batch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Everything that decides the future. It can be pickled, and restored any number of times."""

    configuration: Mapping[str, Any]
    """What the env that restores it must have been built with."""
    changeable: Mapping[str, Any]
    """The options that `set_options` changes."""
    switches: frozenset[str]
    nominal: NDArray[np.float64]
    tables: Mapping[str, NDArray[np.float64]]
    format: int = FORMAT


def check_snapshot(snapshot: Any, configuration: Mapping[str, Any]) -> None:
    if not isinstance(snapshot, Snapshot):
        raise ValueError(f"restore takes what snapshot() returned, not {type(snapshot).__name__}.")
    if snapshot.format != FORMAT:
        raise ValueError(f"The snapshot has format {snapshot.format}, and this release reads format {FORMAT}.")
    for name, value in configuration.items():
        if (theirs := snapshot.configuration.get(name)) != value:
            raise ValueError(f"The snapshot is of another configuration: its {name} is {theirs!r}, not {value!r}.")
