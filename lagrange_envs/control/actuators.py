"""From efforts to actions and back."""

from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.control.connection import Connection, Flags
from lagrange_envs.runtime.model import Floats


class Actuators:
    """Turns efforts (envs, m) into actions and back, and keeps those that `action_delay` holds up."""

    def __init__(self, connection: Connection) -> None:
        env, options = connection.env, connection.env.options
        if options.action not in ("normalized", "effort"):
            raise ValueError(
                f"Model-based control works with efforts, so action={options.action!r} cannot serve it. "
                "Valid choices: normalized, effort."
            )
        self._connection, self._normalized = connection, options.action == "normalized"
        self.space = getattr(env, "single_action_space", None) or env.action_space
        self.pending = deque(np.zeros((sum(options.delays) // 2, connection.count, *self.space.shape)))
        """The efforts that were sent and have yet to act, the oldest first. A drawn delay counts as its middle."""

    def restart(self, restarted: Flags) -> None:
        for efforts in self.pending:
            efforts[restarted] = 0.0

    def actions(self, efforts: Floats) -> NDArray[np.float32]:
        return self._within_limits(efforts / self._unit).astype(np.float32)

    def send(self, actions: NDArray[Any]) -> Floats:
        """The efforts that act during the step for which these actions are sent."""
        self.pending.append(np.multiply(self._within_limits(actions), self._unit, dtype=float, order="C"))
        return self.pending.popleft()

    def _within_limits(self, actions: NDArray[Any]) -> NDArray[Any]:
        return np.minimum(np.maximum(actions, self.space.low), self.space.high)  # quicker than clip on a few numbers

    @property
    def _unit(self) -> Any:
        return self._connection.model.effort_limits if self._normalized else 1.0
