"""Finds the `VecNormalize` statistics of an SB3 model, and tells whether it has lost them."""

import os
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

STARTS = 64
"""How many first observations are drawn to find their range."""


def statistics_of(model: Any, normalization: Any) -> Any:
    """From `evaluate`'s keyword: a `VecNormalize`, or None if the model takes observations as they are."""
    if normalization is False:
        return None
    if normalization is None:
        return model.get_vec_normalize_env() if hasattr(model, "get_vec_normalize_env") else None
    if isinstance(normalization, str | os.PathLike):
        normalization = _load(Path(normalization))
    if not hasattr(normalization, "normalize_obs"):
        raise ValueError(f"normalization must be a VecNormalize or its saved file, not {normalization!r:.60}.")
    return normalization


def has_lost_statistics(model: Any, env: Any) -> bool:
    """`env` has the model's spaces. If the model has no env of its own, it must be a single one, and may be reset."""
    return statistics_of(model, None) is None and _may_be_normalised(model, env)


def _load(path: Path) -> Any:
    try:
        return pickle.loads(path.read_bytes())
    except FileNotFoundError:
        raise ValueError(f"The model's VecNormalize statistics are missing: there is no {path}.") from None
    except (pickle.UnpicklingError, EOFError):
        raise ValueError(f"{path} is not a file that VecNormalize.save wrote.") from None


def _may_be_normalised(model: Any, env: Any) -> bool:
    """A model keeps the last observation that its policy saw and, under `VecNormalize`, an unscaled one.

    An off-policy model keeps both even without it, and `VecNormalize` may have scaled rewards alone. So what
    decides is whether the env could have given what the policy saw.
    """
    seen, original = getattr(model, "_last_obs", None), getattr(model, "_last_original_obs", None)
    is_off_policy = hasattr(model, "replay_buffer")
    if original is None or (is_off_policy and model.get_env() is not None):
        return False
    if seen is None or (isinstance(seen, dict) and not is_off_policy):
        return True
    is_dict, seen, original = isinstance(seen, dict), _rows(seen), _rows(original)
    if seen.dtype == np.uint8 or np.array_equal(seen, original):
        return False
    if not is_dict and not _unit_pairs(original).any():
        options = env.unwrapped.options
        # A round number of steps ends on a reset, unless some episode terminated.
        if model.num_timesteps == model._episode_num * options.steps_in(options.duration):
            return not _is_first(seen, env).any()
        return not _follows(seen, original, env.unwrapped).any()
    # A pair that is the same in both only shows that `norm_obs_keys` left its group out.
    changed = (seen != original).any(axis=0)
    return not (_unit_pairs(seen) & _unit_pairs(original) & (changed[:-1] | changed[1:])).any()


def _follows(after: NDArray[Any], before: NDArray[Any], env: Any) -> NDArray[np.bool_]:
    """(envs,): whether most joints have moved as far as their rates take them in a time step. A stop may upset one."""
    labels, names = list(env.observation_names), env.nominal_model.state_names
    if len(labels) != after.shape[1] or not set(names) <= set(labels):
        return np.zeros(len(after), bool)
    columns = [labels.index(name) for name in names]
    shift, gain = np.hsplit((after - before)[:, columns], 2)
    _, mean_rate = np.hsplit((after + before)[:, columns] / 2, 2)
    return (np.abs(shift / env.dt - mean_rate) <= np.abs(gain) / 2 + 0.01).mean(axis=1) > 0.5


def _is_first(rows: NDArray[Any], env: Any) -> NDArray[np.bool_]:
    """(envs,): whether each lies in the range of the observations that episodes begin with."""
    firsts = np.array([env.reset(seed=seed)[0] for seed in range(STARTS)]).reshape(STARTS, -1)
    margin = np.ptp(firsts, axis=0) / 4
    return ((firsts.min(axis=0) - margin <= rows) & (rows <= firsts.max(axis=0) + margin)).all(axis=1)


def _rows(observations: Any) -> NDArray[Any]:
    """(envs, k), with a Dict's groups side by side."""
    groups = observations.values() if isinstance(observations, dict) else [observations]
    return np.hstack([group.reshape(len(group), -1) for group in groups])


def _unit_pairs(rows: NDArray[Any]) -> NDArray[np.bool_]:
    """(k − 1,): whether each column and the next lie on the unit circle in every row."""
    return (np.abs(np.hypot(rows[:, :-1], rows[:, 1:]) - 1) < 1e-6).all(axis=0)
