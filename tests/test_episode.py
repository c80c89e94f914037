"""The pure `reset` and `step`, on NumPy values with nothing compiled, against the kernels."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ARM, CART, EXCAVATOR, TASKS, random_actions, random_efforts, random_states

from lagrange_envs import episode, make_model
from lagrange_envs.physics.formulas import Formulas
from lagrange_envs.physics.integrator import Timing


def rows(columns, count):
    return np.column_stack([np.broadcast_to(column, count) for column in columns])


@pytest.mark.parametrize(("id", "task"), TASKS)
def test_numpy_plays_the_batchs_episodes(id, task):
    model = make_model(id)
    options = {
        "task": task,
        "duration": 0.1,
        "action_delay": 2,
        "action_noise": 0.1,
        "sensor_noise": {model.state_names[1]: 0.01},
        "randomize": {"gravity": (5, 15)},
        "push": {"force": model.effort_limits.min() / 5, "duration": 0.05, "rate": 20},
    }
    envs = gym.make_vec(id, 6, autoreset_mode="Disabled", **options)
    setup = episode.setup_for(envs.system, **options)
    state = episode.seeded_state(setup, 3 + np.arange(6))
    for seed in (3, None):
        state, observation = episode.reset(setup, state)
        assert_allclose(rows(observation, 6), envs.reset(seed=seed)[0], atol=1e-6)
        for action in random_actions(envs, 5 if task != "balance" or id != CART else 2):
            before, kept = state, rows(state.q, 6)
            state, outcome = episode.step(setup, state, list(action.T.astype(float)))
            assert_allclose(
                rows([*outcome.observation, *outcome[1:4]], 6), np.column_stack(envs.step(action)[:4]), 1e-6, 1e-6
            )
            assert_allclose(rows([*state.q, *state.qd], 6), envs.state, rtol=1e-9, atol=1e-9)
            assert (rows(before.q, 6) == kept).all()


def test_one_env_runs_on_plain_numbers():
    env = gym.make(ARM, action="position")
    setup = episode.setup_for(env.unwrapped.system, action="position")
    state, observation = episode.reset(setup, episode.seeded_state(setup, 7))
    assert_allclose(observation, env.reset(seed=7)[0], atol=1e-6)
    assert episode.step(setup, state, [1.0, 0.2, -1.0])[1].reward == pytest.approx(env.step([1, 0.2, -1])[1])


@pytest.mark.parametrize("id", [ARM, EXCAVATOR])
@pytest.mark.parametrize("steps", [0, 25])
def test_rounding_never_decides_whether_a_joint_is_on_its_stop(id, steps, rng):
    """NumPy rounds otherwise than a kernel, which fuses products into sums."""
    model, count = make_model(id), 8192
    slamming = np.sign(random_efforts(model, rng, count, 1)).repeat(steps, axis=1) * model.effort_limits
    states = random_states(model, rng, count, margin=-0.5)
    states[:, :3] = states[:, :3].clip(*model.joint_limits.T)
    states, efforts = model.rollout(states, slamming)[:, -1], random_efforts(model, rng, count)
    formulas = Formulas(model.equations, model.p, Timing(model.dt, float(model.substeps), True))
    with np.errstate(all="ignore"):
        plain = np.column_stack(formulas.step(list(states.T), list(efforts.T)))
    assert (states[:, :3, None] == model.joint_limits).any(axis=(1, 2)).mean() > 0.1
    assert_allclose(plain, model.step(states, efforts), rtol=0, atol=1e-6)
