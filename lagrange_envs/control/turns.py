"""Finds the whole turns of hinges that a spring or a gear acts on, where only their cosines and sines are seen."""

import math

import numpy as np

from lagrange_envs.control.connection import Flags
from lagrange_envs.control.models import joint_ranges
from lagrange_envs.control.sensors import Sensors
from lagrange_envs.runtime.model import Floats, Model

CONVINCING = 50.0
"""How far a rival's squared errors, in standard deviations, must sum below the estimate's own."""


class Turns:
    """Guesses that an episode starts at the turns of least potential energy, and checks that against the motion.

    For the check, rival estimates start a turn away, and are moved on and corrected as the filter's own is.
    """

    def __init__(self, sensors: Sensors, model: Model) -> None:
        self._sensors, self._size = sensors, len(sensors.joints)
        joints, whole = sensors.ambiguous, math.tau * np.eye(2 * self._size)[:, None]
        low, high = joint_ranges(model)
        q = low + (high - low) * np.random.default_rng(0).random((8, 1, self._size))
        for joint in joints:
            if np.allclose(model.gravity_forces(q + whole[joint, :, : self._size]), model.gravity_forces(q)):
                raise sensors.unknown_turns([joint], "no force tells which turn it is on")
        # Turning a run of neighbours together twists only the springs at its ends.
        runs = [joints[first:end] for end in range(1, len(joints) + 1) for first in range(end)]
        self._shifts = np.array([sign * whole[run].sum(axis=0) for run in runs for sign in (1, -1)])
        """(rivals, 1, 2n)."""
        self._rivals = np.zeros((len(self._shifts), sensors.count, 2 * self._size))
        self._offsets = np.zeros_like(self._rivals)
        self._leads = np.zeros(self._rivals.shape[:2])

    def restart(self, model: Model, state: Floats, restarted: Flags) -> Floats:
        """The state (envs, 2n), with the restarted envs' turns guessed."""
        state, envs = state.copy(), np.arange(len(state))
        for _ in self._shifts:
            present, shifted = self._potential(model, state), self._potential(model, state + self._shifts)
            least = shifted.min(axis=0)
            lower = restarted & (least < present) & ~np.isclose(least, present, rtol=1e-9, atol=1e-9)
            state[lower] = (state + self._shifts)[shifted.argmin(axis=0), envs][lower]
        possible = np.isfinite(self._potential(model, state + self._shifts))
        self._rivals[:, restarted] = (state + self._shifts * possible[..., None])[:, restarted]
        self._offsets[:, restarted] = (self._rivals - state)[:, restarted]
        self._leads[:, restarted] = 0.0
        return state

    def advance(self, model: Model, effort: Floats) -> None:
        self._rivals = model.step(self._rivals, effort)

    def check(self, predicted: Floats, measured: Floats, covariance: Floats, gain: Floats, restarted: Flags) -> None:
        """Raises if a rival explains the motion far better. `covariance` is that of the innovation."""
        estimates = np.concatenate([[predicted], self._rivals - self._offsets])
        errors = (measured - estimates)[..., self._sensors.measured, None]
        squares = (errors * np.linalg.solve(covariance, errors)).sum(axis=(-1, -2))
        self._rivals += (gain @ errors[1:])[..., 0]
        self._leads += squares[0] - squares[1:]
        if (self._leads[:, ~restarted] > CONVINCING).any():
            raise self._sensors.unknown_turns(
                self._sensors.ambiguous, "the motion shows that it did not start at the turn of least potential energy"
            )

    def _potential(self, model: Model, states: Floats) -> Floats:
        """Infinite where a guessed joint is past a stop."""
        q, joints = states[..., : self._size], self._sensors.ambiguous
        low, high = np.moveaxis(model.joint_limits[..., joints, :], -1, 0)
        inside = ((low <= q[..., joints]) & (q[..., joints] <= high)).all(axis=-1)
        return np.where(inside, model.energy(q, np.zeros_like(q)), np.inf)
