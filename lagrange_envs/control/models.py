"""What controllers and the filter derive from a `Model`."""

from typing import Any

import numpy as np

from lagrange_envs.runtime.model import Floats, Model


def halves(state: Floats) -> tuple[Floats, Floats]:
    """q and q̇, (…, n) each. NumPy's split would take a large share of a decision's time."""
    n = state.shape[-1] // 2
    return state[..., :n], state[..., n:]


def joint_ranges(model: Model) -> tuple[Floats, Floats]:
    """The low and the high ends (…, n) of each joint's stops, or else of its travel."""
    ranges = model.equations.joint_ranges(model.p)
    low, high = (np.stack(np.broadcast_arrays(*ends), axis=-1) for ends in zip(*ranges, strict=True))
    return low, high


def middle_pose(model: Model) -> Floats:
    """(…, n). Unlike q = 0, it lies within the stops."""
    low, high = joint_ranges(model)
    return (low + high) / 2


def joint_damping(model: Model) -> Floats:
    """The diagonal of B: (…, n)."""
    return np.stack(np.broadcast_arrays(*model.equations.damping(model.p)), -1)


def mobility(model: Model, q: Floats) -> Floats:
    """(M + B dt)⁻¹, (…, n, n): the mean acceleration over a step for each unit of force, damping included."""
    inertia: Any = model.mass_matrix(q) + joint_damping(model)[..., None] * model.dt * np.eye(q.shape[-1])
    return np.linalg.inv(inertia)


def actuation(model: Model, state: Floats, effort: Floats) -> Floats:
    """(…, n, m): the generalised force for each unit of each effort, near this state and effort."""
    if not model.equations.INPUTS:
        return model.actuation_matrix
    q, _ = halves(state)
    return model.mass_matrix(q) @ model.linearize(state, effort, continuous=True)[1][..., q.shape[-1] :, :]


def with_values(model: Model, values: Floats) -> Model:
    """The same system and timing, with the parameters (P,) or (envs, P)."""
    return Model(model.equations, values, model.dt, model.fixed_substeps)


def model_of(model: Model, envs: Any) -> Model:
    """The model of one env of a batch, or of those that an array picks."""
    if model.values.ndim == 1:
        return model
    return with_values(model, model.values[envs])
