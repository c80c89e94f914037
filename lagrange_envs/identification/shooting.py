"""A record cut into segments, each simulated from the first state that suits it best.

Those states are solved for here, segment by segment, and projected out of the Jacobian. That leaves the outer search
only the parameters, and keeps time and memory linear in the record.
"""

from typing import NamedTuple

import numpy as np

from lagrange_envs.errors import LARGEST
from lagrange_envs.identification.kernel import shooting_kernel
from lagrange_envs.identification.record import Indices, Record
from lagrange_envs.runtime.model import Floats, Model

MOST_ROUNDS = 25
SETTLED = 1e-5
"""The fall in a segment's χ² that is not worth another round."""


class Segments(NamedTuple):
    """S of them, which cover the record's N samples."""

    lengths: Indices
    starts: Floats
    """(S, 2n): their first states."""

    @property
    def firsts(self) -> Indices:
        return self.lengths.cumsum() - self.lengths

    def sums(self, rows: Floats) -> Floats:
        """(S, …), from (N, …)."""
        return np.add.reduceat(rows, self.firsts)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """(N, …), from (S, …)."""
        return values.repeat(self.lengths, axis=0)


class Shot(NamedTuple):
    """How a model follows the record. Errors and slopes are in units of each joint's noise."""

    model: Model
    segments: Segments
    errors: Floats
    """(N, n): simulated less measured. Infinite where the simulation diverged."""
    slopes: Floats
    """(N, n, 2n + k): of the errors, along their segment's first state and then the k fitted parameters."""

    @property
    def cost(self) -> float:
        """χ²."""
        return float(np.square(self.errors).sum())


class Shooting(NamedTuple):
    record: Record
    fitted: list[int]
    """The parameters' places among the model's."""
    noise: Floats
    """(n,)."""

    def shoot(self, model: Model, segments: Segments) -> Shot:
        """From the best first states near those given, by Gauss–Newton with a step length for each segment."""
        lengths, starts = segments.lengths, segments.starts.copy()
        size, everything = starts.shape[1], np.arange(len(self.record.positions))
        errors, slopes = self._simulate(model, segments, everything)
        costs, strides = segments.sums(_squares(errors)), np.ones(len(lengths))
        active, rows = np.flatnonzero(costs < np.inf), everything[segments.spread(costs < np.inf)]
        for _ in range(MOST_ROUNDS):
            part = Segments(lengths[active], starts[active])
            moves, gains = self._cancel(part, slopes[rows, :, :size], errors[rows, :, None])
            goes_on = gains[:, 0] * strides[active] > SETTLED * (1 + costs[active] / part.lengths)
            active, rows, moves = active[goes_on], rows[part.spread(goes_on)], moves[goes_on, :, 0]
            if not active.size:
                break
            trial = Segments(lengths[active], starts[active] + strides[active, None] * self.within_reach(moves))
            new_errors, new_slopes = self._simulate(model, trial, rows)
            new_costs = trial.sums(_squares(new_errors))
            is_better = new_costs < costs[active]
            kept, better = trial.spread(is_better), active[is_better]
            errors[rows[kept]], slopes[rows[kept]] = new_errors[kept], new_slopes[kept]
            starts[better], costs[better] = trial.starts[is_better], new_costs[is_better]
            strides[active] = np.where(is_better, np.minimum(2 * strides[active], 1), strides[active] / 5)
        return Shot(model, Segments(lengths, starts), errors, slopes)

    def sensitivities(self, shot: Shot) -> tuple[Floats, Floats]:
        """How the errors (N, n, k) and the best first states (S, 2n, k) change with the parameters."""
        by_start, by_parameter = np.split(shot.slopes, [shot.segments.starts.shape[1]], axis=2)
        drift, _ = self._cancel(shot.segments, by_start, by_parameter)
        return by_parameter + by_start @ shot.segments.spread(drift), drift

    def within_reach(self, moves: Floats) -> Floats:
        """Moves of first states (S, 2n), shortened to the motion's own size: wilder ones are slow to simulate."""
        return moves / np.maximum(np.abs(moves / self._reach).max(axis=1, keepdims=True), 1)

    @property
    def _reach(self) -> Floats:
        return np.where(self.record.spreads > 0, self.record.spreads, self.record.spreads.max())

    def _cancel(self, segments: Segments, slopes: Floats, columns: Floats) -> tuple[Floats, Floats]:
        """The moves of the first states (S, 2n, c) that best cancel columns (N, n, c), and the squares saved (S, c)."""
        if not len(slopes):
            return np.empty((0, slopes.shape[2], columns.shape[2])), np.empty((0, columns.shape[2]))
        transposed = slopes.swapaxes(1, 2)
        gram, pulls = segments.sums(transposed @ slopes), segments.sums(transposed @ columns)
        # A stop or friction may leave a part of the state with no effect.
        gram = gram * (1 + 1e-13 * np.eye(len(self._reach))) + np.diag(1e-6 / self._reach**2)
        moves: Floats = np.asarray(np.linalg.solve(gram, pulls), float)
        return -moves, (moves * pulls).sum(axis=1)

    def _simulate(self, model: Model, segments: Segments, rows: Indices) -> tuple[Floats, Floats]:
        """The errors and slopes of the samples `rows`, which the segments cover."""
        n, size = len(self.noise), segments.starts.shape[1]
        directions = np.eye(size + len(model.values))[[*range(size), *(size + place for place in self.fitted)]]
        restarts, course = np.zeros(len(rows)), np.empty((len(directions), len(rows), size))
        restarts[segments.firsts] = 1
        model.bound(shooting_kernel(model.equations))(
            len(directions),
            len(rows),
            direction=directions,
            restarts=restarts,
            start=segments.spread(segments.starts),
            effort=self.record.efforts[rows],
            course=course,
        )
        is_lost = ~(np.abs(course) < LARGEST**2).all(axis=(0, 2))
        course[:, is_lost] = 0
        errors = (course[0, :, :n] - self.record.positions[rows]) / self.noise
        errors[is_lost] = np.inf
        return errors, np.ascontiguousarray((course[:, :, n:] / self.noise).transpose(1, 2, 0))


def _squares(errors: Floats) -> Floats:
    return np.square(errors).sum(axis=1)
