"""The course of a fit: from short segments to long ones, and then a look for a better minimum."""

from collections.abc import Iterator

import numpy as np

from lagrange_envs.errors import SimulationError
from lagrange_envs.identification.cutting import first_segments, joined
from lagrange_envs.identification.descent import improved, nearby_model, with_values
from lagrange_envs.identification.record import Record
from lagrange_envs.identification.shooting import Segments, Shooting, Shot
from lagrange_envs.identification.uncertainty import noise_levels
from lagrange_envs.runtime.model import Model

MOST_STAGES = 30
LEAST_NOISE, WIDEST_WEIGHTS = 1e-9, 100.0
RESTART_PAIRS, RESTART_FACTOR = 3, 3.0
CLEARLY = 10.0
"""A difference in χ² that is no accident."""


def search(guess: Model, record: Record, fitted: list[int]) -> tuple[Shooting, Shot]:
    """The best model, with the weights at which it is so. `fitted` are the parameters' places among the model's."""
    n = guess.sizes[0]
    shooting = Shooting(record, fitted, np.full(n, 1e-3 * record.spreads[:n].max()))
    shot = shooting.shoot(with_values(guess, fitted, guess.values[fitted]), first_segments(record, guess.dt))
    if not np.isfinite(shot.cost):
        raise SimulationError("The guess diverges from the measured positions. Check their units, dt and the guess.")
    shooting, shot = _reweighted(shooting, shot)
    shooting, shot, stages = _grown(shooting, improved(shooting, shot, caution=1.0))

    # Lengths enter the inertia squared, so two far apart may fit almost equally well.
    if rival := _rival(shooting, shot.model, stages[0], stages[(len(stages) - 1) // 2]):
        other_shooting, other, _ = _grown(shooting, rival)
        like_for_like = _refitted(shooting, other.model, shot.segments)
        if like_for_like.cost < shot.cost - CLEARLY:
            return other_shooting, other
    return shooting, shot


def _grown(shooting: Shooting, shot: Shot) -> tuple[Shooting, Shot, list[Segments]]:
    """Joins segments and fits again, for as long as either gets anywhere. Also gives the segments of each stage."""
    has_improved, stages = True, [shot.segments]
    for _ in range(MOST_STAGES):
        shooting, shot = _reweighted(shooting, shot)
        segments = joined(shooting, shot)
        if len(segments.lengths) > 0.9 * len(shot.segments.lengths) and not has_improved:
            break
        before = shooting.shoot(shot.model, segments)
        shot = improved(shooting, before, caution=1.0)
        has_improved = shot.cost < before.cost / 2
        stages.append(shot.segments)
    return shooting, improved(shooting, shot, caution=1e-3), stages


def _rival(shooting: Shooting, model: Model, short: Segments, middling: Segments) -> Shot | None:
    """The best other minimum that restarts find, if it comes close to the model's.

    The short segments forgive a restart, and the middling ones are long enough to tell two minima apart.
    """
    home, best = _refitted(shooting, model, middling), None
    if not np.isfinite(home.cost):
        return None
    jacobian, _ = shooting.sensitivities(home)
    for restart in _restarts(model, shooting.fitted):
        shot = _refitted(shooting, _refitted(shooting, restart, short).model, middling)
        distance = np.square(jacobian @ (shot.model.values - home.model.values)[shooting.fitted]).sum()
        if distance > CLEARLY and shot.cost < (best.cost if best else 1.2 * home.cost + CLEARLY):
            best = shot
    return best


def _refitted(shooting: Shooting, model: Model, segments: Segments) -> Shot:
    shot = shooting.shoot(model, segments)
    return improved(shooting, shot, caution=1.0) if np.isfinite(shot.cost) else shot


def _restarts(model: Model, fitted: list[int]) -> Iterator[Model]:
    """With the positive parameters too large or too small, in the same few patterns every time."""
    declared = [model.equations.PARAMETERS[place] for place in fitted]
    signs = np.random.default_rng(0).choice([-1, 1], (RESTART_PAIRS, len(fitted)))
    signs *= [each.sign == "positive" for each in declared]
    for pattern in np.unique([*signs, *-signs], axis=0):
        values = np.minimum(
            model.values[fitted] * RESTART_FACTOR**pattern, [each.maximum or np.inf for each in declared]
        )
        if pattern.any() and (restart := nearby_model(model, fitted, values)):
            yield restart


def _reweighted(shooting: Shooting, shot: Shot) -> tuple[Shooting, Shot]:
    """Each joint counts by its own noise, within bounds: a locked joint fits too well to be trusted that far."""
    noise = np.maximum(noise_levels(shot) * shooting.noise, LEAST_NOISE)
    is_still = shooting.record.spreads[: len(noise)] < LEAST_NOISE
    noise = np.where(is_still, noise.max(), np.maximum(noise, noise.max() / WIDEST_WEIGHTS))
    ratio = shooting.noise / noise
    reweighted = shot._replace(errors=shot.errors * ratio, slopes=shot.slopes * ratio[:, None])
    return shooting._replace(noise=noise), reweighted
