"""How well the record determines the parameters."""

from collections.abc import Sequence

import numpy as np

from lagrange_envs.identification.shooting import Shooting, Shot
from lagrange_envs.runtime.model import Floats

NO_EFFECT = 1e-12
"""In m or rad RMS, for a change of the parameter's own size or of 1."""
ALIKE, NEARLY_ALIKE = 1e-6, 1e-2
"""The share of a parameter's effect that the others cannot imitate."""


def noise_levels(shot: Shot) -> Floats:
    """(n,): the errors' standard deviation, allowing for what the first states and the parameters have absorbed."""
    samples, n, unknowns = shot.slopes.shape
    absorbed = 2 * len(shot.segments.lengths) + (unknowns - 2 * n) / n
    return np.sqrt(np.square(shot.errors).sum(axis=0) / max(samples - absorbed, 1))


def standard_errors(shooting: Shooting, shot: Shot, names: Sequence[str]) -> Floats:
    """(k,). Raises ValueError for parameters that the record does not determine."""
    jacobian, _ = shooting.sensitivities(shot)
    values, samples = shot.model.values[shooting.fitted], len(jacobian)
    effects = np.linalg.norm(jacobian * shooting.noise[:, None], axis=(0, 1)) / np.sqrt(samples)
    if (is_idle := effects * np.maximum(np.abs(values), 1) < NO_EFFECT).any():
        raise undetermined(np.compress(is_idle, names), "the recorded motion does not depend on that")

    sizes = np.linalg.norm(jacobian, axis=(0, 1))
    left, singular, right = np.linalg.svd(jacobian.reshape(-1, len(names)) / sizes, full_matrices=False)
    inverse = right.T / np.maximum(singular, 1e-10)
    influence = (left @ inverse.T / sizes).reshape(jacobian.shape)
    errors = np.sqrt(_long_run_variances(shot) @ np.square(influence).sum(axis=0))

    own_share = 1 / np.linalg.norm(inverse, axis=1)
    is_positive = np.array([shot.model.equations.PARAMETERS[place].sign == "positive" for place in shooting.fitted])
    is_alike = own_share < ALIKE
    if not is_alike.any() and (is_positive & (errors > values) & (own_share < NEARLY_ALIKE)).any():
        is_alike = own_share < NEARLY_ALIKE
    if is_alike.any():
        raise ValueError(
            f"The data cannot tell {', '.join(np.compress(is_alike, names))} apart: a change in one can be made up "
            "for by the others. Leave one out of fit, or record a richer motion. Wrong units or signs "
            "in the data can also lead here."
        )
    return errors


def undetermined(names: Sequence[str] | np.ndarray, reason: str) -> ValueError:
    return ValueError(f"The data cannot determine {', '.join(names)}: {reason}.")


def _long_run_variances(shot: Shot) -> Floats:
    """(n,). Errors that persist, from a filtered sensor or a flaw in the model, count as fewer samples."""
    errors = shot.errors
    persistence = (errors[1:] * errors[:-1]).sum(axis=0) / np.maximum(np.square(errors).sum(axis=0), 1e-300)
    persistence = np.clip(persistence, 0, 1 - 2 / len(errors))
    return noise_levels(shot) ** 2 * (1 + persistence) / (1 - persistence)
