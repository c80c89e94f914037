"""A batch's attributes and methods as chosen envs in it would have them, were they single envs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lagrange_envs.envs.base import info_of_env
from lagrange_envs.envs.task_view import TaskView
from lagrange_envs.envs.vector import LagrangeVectorEnv, unmasked
from lagrange_envs.errors import check_mapping, check_number
from lagrange_envs.runtime.model import Model


def attribute(batch: LagrangeVectorEnv, name: str, envs: list[int]) -> list[Any]:
    value = getattr(batch, f"single_{name}" if name in ("observation_space", "action_space") else name)
    if name in ("state", "effort", "goal", "time", "action_delay", "episode_id"):
        return _rows(value, envs)
    if name == "drawn":
        return [info_of_env(value, env) for env in envs]
    if name in SPLIT_METHODS:
        return [functools.partial(_call_on_env, batch, name, env) for env in envs]
    if isinstance(value, Model):
        return [_model(value, env) for env in envs]
    if isinstance(value, TaskView):
        weights = np.column_stack([np.broadcast_to(w, batch.num_envs) for w in value.cost_weights.values()])
        models = attribute(batch, "model", envs)
        return [
            TaskView(value.name, value.definition, model, weights[env], info_of_env(value.drawn, env))
            for env, model in zip(envs, models, strict=True)
        ]
    return [value for _ in envs]


def method(batch: LagrangeVectorEnv, name: str) -> Callable[..., list[Any]]:
    """A function of the chosen envs, then the method's own arguments, that gives a result for each."""
    whole = getattr(batch, name)
    if name in ("step", "snapshot", "restore"):
        raise ValueError(f"{name} concerns all envs at once: call it on the VecEnv's `batch`.")
    if name in SPLIT_METHODS:
        return functools.partial(SPLIT_METHODS[name], batch)
    return lambda envs, /, *arguments, **keywords: [whole(*arguments, **keywords) for _ in envs]


def _call_on_env(batch: LagrangeVectorEnv, name: str, env: int, /, *arguments: Any, **keywords: Any) -> Any:
    return SPLIT_METHODS[name](batch, [env], *arguments, **keywords)[0]


def _goal_at(batch: LagrangeVectorEnv, envs: list[int], times: ArrayLike) -> list[Any]:
    return _rows(batch.goal_at(times), envs)


def _goal_ahead(batch: LagrangeVectorEnv, envs: list[int], seconds: ArrayLike) -> list[Any]:
    return _rows(batch.goal_ahead(seconds), envs)


def _render(batch: LagrangeVectorEnv, envs: list[int]) -> list[Any]:
    return _rows(batch.render(), envs)


def _reset(batch: LagrangeVectorEnv, envs: list[int], *, seed: Any = None, options: Any = None) -> list[Any]:
    options = check_mapping("reset's options", options, ("state", "goal"))
    observations, info = batch.reset(seed=[seed] * batch.num_envs, options=options | {"reset_mask": _mask(batch, envs)})
    both = {"observation": observations, "info": unmasked(info)}
    return [tuple(info_of_env(both, env).values()) for env in envs]


def _set_options(batch: LagrangeVectorEnv, envs: list[int], /, **options: Any) -> list[None]:
    if not _mask(batch, envs).all():
        raise ValueError("A batch's envs share their options, so set_options takes no indices.")
    batch.set_options(**options)
    return [None for _ in envs]


def _set_params(batch: LagrangeVectorEnv, envs: list[int], /, **values: Any) -> list[None]:
    mask, nominal = _mask(batch, envs), batch.nominal_model.params
    if not mask.all():
        for name, value in check_mapping("params", values, nominal).items():
            if name in batch.options.randomize:
                raise ValueError(f"{name} is randomized, so set_params can only set it in all envs at once.")
            values[name] = np.where(mask, check_number(name, value, -np.inf), nominal[name])
    batch.set_params(**values)
    return [None for _ in envs]


SPLIT_METHODS: dict[str, Callable[..., list[Any]]] = {
    "goal_at": _goal_at,
    "goal_ahead": _goal_ahead,
    "render": _render,
    "reset": _reset,
    "set_options": _set_options,
    "set_params": _set_params,
}


def _rows(rows: Any, envs: list[int]) -> list[Any]:
    return [None if rows is None else rows[env] for env in envs]


def _mask(batch: LagrangeVectorEnv, envs: list[int]) -> np.ndarray:
    return np.isin(np.arange(batch.num_envs), envs)


def _model(model: Model, env: int) -> Model:
    if model.values.ndim == 1:
        return model
    return Model(model.equations, model.values[env], model.dt, model.fixed_substeps)
