"""Remembers what a controller works out from a task's numbers, as most episodes repeat them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.connection import Connection
from lagrange_envs.control.models import model_of
from lagrange_envs.runtime.model import Floats, Model
from lagrange_envs.tasks import Task

Design = TypeVar("Design")
Indices = NDArray[np.intp]
SPARE = 8
"""How many designs are kept beyond one for each env."""


class Brief(NamedTuple):
    """All that one env's cost depends on."""

    task: Task
    model: Model
    """With one set of parameters."""
    weights: Mapping[str, float]
    drawn: Sequence[float] = ()


class Designs(Generic[Design]):
    def __init__(self, connection: Connection) -> None:
        self._connection, self._count = connection, connection.count
        self._known: dict[Any, Design] = {}

    def of(self, envs: Indices, model: Model, drawn: Floats, design: Callable[[Brief], Design]) -> list[Design]:
        """For each of `envs`, what `design` gives for its model and its row of `drawn`. Equal envs share one."""
        task, weights = self._connection.task, self._connection.env.options.cost_weights
        values = np.broadcast_to(model.values, (self._count, model.values.shape[-1]))
        found = []
        for env in envs:
            key = (values[env].tobytes(), drawn[env].tobytes(), *weights.items())
            if key not in self._known:
                self._known[key] = design(Brief(task, model_of(model, env), weights, drawn[env].tolist()))
            found.append(self._known[key])
            if len(self._known) > self._count + SPARE:
                del self._known[next(iter(self._known))]
        return found
