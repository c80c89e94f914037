"""Where to cut the record. Short segments forgive a poor guess, and long ones tell more."""

import numpy as np

from lagrange_envs.identification.record import Record
from lagrange_envs.identification.shooting import Segments, Shooting, Shot

MISFIT = 0.005
"""What joining two segments may add to their RMS error, beyond noise, as a share of the motion or of 1 m or rad."""
CHANCE = 30.0
"""What it may add to their χ² by chance."""
GROWTH = 1e3
"""How much a segment may magnify an error in its first positions. Chaos sets the length by this."""


def first_segments(record: Record, dt: float) -> Segments:
    """The shortest in which the motion bends clearly more than noise does, each starting along a fitted line."""
    length, lengths, starts = _bending_length(record), [], []
    for positions in record.split(record.positions):
        for piece in np.array_split(positions, max(len(positions) // length, 1)):
            head = piece[: max(len(piece) // 2, 2)]
            times = dt * (np.arange(len(head)) - (len(head) - 1) / 2)
            rate = times @ head / (times @ times)
            lengths.append(len(piece))
            starts.append([*(head.mean(axis=0) + times[0] * rate), *rate])
    return Segments(np.array(lengths), np.array(starts))


def joined(shooting: Shooting, shot: Shot) -> Segments:
    """The segments with pairs of neighbours made one, wherever the model can follow both from one first state."""
    before, record = shot.segments, shooting.record
    begins = np.isin(before.firsts, record.firsts)
    places = np.arange(len(begins))
    is_second = (places - np.maximum.accumulate(np.where(begins, places, 0))) % 2 == 1
    if not is_second.any():
        return before
    heads, pair_of = np.flatnonzero(~is_second), np.cumsum(~is_second) - 1
    trial = shooting.shoot(shot.model, Segments(np.add.reduceat(before.lengths, heads), before.starts[heads]))
    after, n = trial.segments, len(shooting.noise)

    rise = (after.sums(trial.errors**2) - after.sums(shot.errors**2) - CHANCE) / after.lengths[:, None]
    allowed = 0.5 + (MISFIT * np.minimum(record.spreads[:n], 1) / shooting.noise) ** 2
    # A pair that fares far worse than the others has met a local minimum, as at an impact.
    usual = np.maximum(np.median(rise[pair_of[is_second]], axis=0), 0)
    growth = np.maximum.reduceat(np.abs(trial.slopes[:, :, :n] * shooting.noise[:, None]), after.firsts)
    is_joined = (rise <= np.minimum(allowed, 10 * usual)).all(axis=1) & (growth.max(axis=(1, 2)) < GROWTH)

    stays = np.flatnonzero(~(is_second & is_joined[pair_of]))
    starts = np.where(is_joined[pair_of, None], after.starts[pair_of], before.starts)
    return Segments(np.add.reduceat(before.lengths, stays), starts[stays])


def _bending_length(record: Record) -> int:
    courses = record.split(record.positions)
    # White noise gives fourth differences 70 times its variance, and second ones 6 times.
    noise = np.concatenate([np.diff(course, 4, axis=0) for course in courses]).var(axis=0) / 70
    lag = 1
    while 16 * lag < max(map(len, courses)):
        bends = np.concatenate([np.diff(course[::lag], 2, axis=0) for course in courses])
        if (np.mean(bends**2, axis=0) / 6 > 10 * noise).any():
            break
        lag *= 2
    return 2 * lag + 2
