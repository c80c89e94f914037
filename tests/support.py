"""The systems under test, and helpers that several test files use."""

import double_pendulum_env  # noqa: F401
import gymnasium as gym
import numpy as np

from lagrange_envs.registry import find_system

CART, ARM, EXCAVATOR, DOUBLE = "CartPendulum-v0", "RPRArm-v0", "Excavator-v0", "DoublePendulum-v0"
MINI = "MiniExcavator-v0"
BUILT_IN = [CART, ARM, EXCAVATOR]
SYSTEMS = [*BUILT_IN, DOUBLE]
TASKS = [(id, task) for id in SYSTEMS for task in find_system(id).tasks] + [(MINI, "grade")]
MASS = {CART: "pole_mass", ARM: "link3_mass", EXCAVATOR: "bucket_mass", MINI: "bucket_mass", DOUBLE: "outer_mass"}


def make(id, **options):
    return gym.make(id, **options).unwrapped


def defaults(id):
    return {parameter.name: parameter.default for parameter in find_system(id).equations.PARAMETERS}


def random_params(id, rng):
    """Every parameter moved off its default, zeros included."""
    return {
        name: value * rng.uniform(0.7, 1.3) if value else rng.uniform(0.01, 0.1) for name, value in defaults(id).items()
    }


def undamped(id):
    """No damping and no soil."""
    return {name: 0.0 for name in defaults(id) if name.endswith("damping") or name == "bucket_width"}


def without_stops(id):
    return {name: {"min": -1e5, "max": 1e5}[name[-3:]] for name in defaults(id) if name.endswith(("_min", "_max"))}


def random_states(model, rng, count, margin=0.0, speed=2.0):
    low, high = model.joint_limits.clip(-3, 3).T
    q = rng.uniform(low + margin, high - margin, (count, len(low)))
    return np.hstack([q, rng.uniform(-speed, speed, q.shape)])


def random_efforts(model, rng, *shape):
    return rng.uniform(-1, 1, (*shape, len(model.effort_limits))) * model.effort_limits


def random_actions(env, steps, seed=0):
    env.action_space.seed(seed)
    return [env.action_space.sample() for _ in range(steps)]


def assert_same(first, second, where="result"):
    """Equal bit for bit, with the same structure, shapes and dtypes."""
    if isinstance(first, dict):
        assert first.keys() == second.keys(), where
        for key in first:
            assert_same(first[key], second[key], f"{where}[{key!r}]")
    elif isinstance(first, tuple | list) or getattr(first, "dtype", None) == np.dtype(object):
        assert type(first) is type(second), where
        for index, pair in enumerate(zip(first, second, strict=True)):
            assert_same(*pair, f"{where}[{index}]")
    else:
        np.testing.assert_array_equal(first, second, where, strict=True)
