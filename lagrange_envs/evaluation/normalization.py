"""Finds the `VecNormalize` statistics of an SB3 model, and refuses a model that has lost them."""

import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


def statistics_of(model: Any, normalization: Any) -> Any:
    """From `evaluate`'s keyword: a `VecNormalize`, or None if the model takes observations as they are."""
    if normalization is False:
        return None
    if normalization is None:
        attached = model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
        if attached is None and _may_be_normalised(model):
            raise ValueError(
                "This model seems to have been trained under VecNormalize, and needs its statistics: pass their file "
                "as normalization (--normalization). If its observations were not scaled, pass False (none)."
            )
        return attached
    if isinstance(normalization, str | os.PathLike):
        normalization = _load(Path(normalization))
    if not hasattr(normalization, "normalize_obs"):
        raise ValueError(f"normalization must be a VecNormalize or its saved file, not {normalization!r:.60}.")
    return normalization


def _load(path: Path) -> Any:
    try:
        return pickle.loads(path.read_bytes())
    except FileNotFoundError:
        raise ValueError(f"The model's VecNormalize statistics are missing: there is no {path}.") from None
    except (pickle.UnpicklingError, EOFError):
        raise ValueError(f"{path} is not a file that VecNormalize.save wrote.") from None


def _may_be_normalised(model: Any) -> bool:
    """A model keeps the last observation that its policy saw and, under `VecNormalize`, an unscaled one.

    An off-policy model keeps both even without it, and `VecNormalize` may have scaled rewards alone. So what
    decides is whether the policy saw a true cosine and sine.
    """
    seen, original = getattr(model, "_last_obs", None), getattr(model, "_last_original_obs", None)
    is_off_policy = hasattr(model, "replay_buffer")
    if original is None or (is_off_policy and model.get_env() is not None):
        return False
    if seen is None or (isinstance(seen, dict) and not is_off_policy):
        return True
    seen, original = _rows(seen), _rows(original)
    if seen.dtype == np.uint8 or np.array_equal(seen, original):
        return False
    # A pair that is the same in both only shows that `norm_obs_keys` left its group out.
    changed = (seen != original).any(axis=0)
    return not (_unit_pairs(seen) & _unit_pairs(original) & (changed[:-1] | changed[1:])).any()


def _rows(observations: Any) -> NDArray[Any]:
    """(envs, k), with a Dict's groups side by side."""
    groups = observations.values() if isinstance(observations, dict) else [observations]
    return np.hstack([group.reshape(len(group), -1) for group in groups])


def _unit_pairs(rows: NDArray[Any]) -> NDArray[np.bool_]:
    """(k − 1,): whether each column and the next lie on the unit circle in every row."""
    return (np.abs(np.hypot(rows[:, :-1], rows[:, 1:]) - 1) < 1e-6).all(axis=0)
