"""Remembers what a controller works out from parameters and cost weights, as most episodes repeat them."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.models import model_of
from lagrange_envs.runtime.model import Model

Design = TypeVar("Design")
Indices = NDArray[np.intp]
SPARE = 8
"""How many designs are kept beyond one for each env."""


class Designs(Generic[Design]):
    def __init__(self, count: int) -> None:
        self._count = count
        self._known: dict[Any, Design] = {}

    def of(
        self,
        envs: Indices,
        model: Model,
        weights: Mapping[str, float],
        design: Callable[[Model, Mapping[str, float]], Design],
    ) -> list[Design]:
        """For each of `envs`, what `design` gives for its own model. Envs with the same parameters share one."""
        values = np.broadcast_to(model.values, (self._count, model.values.shape[-1]))
        found = []
        for env in envs:
            key = (values[env].tobytes(), *weights.items())
            if key not in self._known:
                self._known[key] = design(model_of(model, env), weights)
            found.append(self._known[key])
            if len(self._known) > self._count + SPARE:
                del self._known[next(iter(self._known))]
        return found
