"""float32 against float64."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import CART, EXCAVATOR, TASKS, random_actions


@pytest.mark.parametrize(("id", "task"), TASKS)
def test_a_seed_draws_the_same_episodes_and_a_step_errs_little(id, task):
    options = {"task": task, "randomize": {"gravity": (9, 10)}, "action_noise": 0.1}
    double, single = (gym.make_vec(id, 1000, precision=precision, **options) for precision in ("float64", "float32"))
    for seed in (0, None):
        assert_allclose(single.reset(seed=seed)[0], double.reset(seed=seed)[0], atol=1e-5)
        assert_allclose(single.model.values, double.model.values, rtol=2e-7)
    for action in random_actions(double, 3):
        results = [np.column_stack(env.step(action)[:2]) for env in (single, double)]
    errors = np.abs(results[0] - results[1]).max(axis=1)
    assert 0 < np.median(errors) < 3e-5 and np.quantile(errors, 0.95) < 1e-3
    assert single.state.dtype == single.step(action)[1].dtype == np.float64


@pytest.mark.parametrize("cohesion", [0, 45e3])
def test_the_excavator_stays_finite_and_within_its_stops(cohesion):
    envs = gym.make_vec(EXCAVATOR, 256, precision="float32", params={"soil_cohesion": cohesion})
    envs.reset(seed=0)
    low, high = envs.model.joint_limits.astype(np.float32).T
    for action in random_actions(envs, 16):
        for _ in range(30):
            envs.step(np.round(action))
            assert ((low <= envs.state[:, :3]) & (envs.state[:, :3] <= high)).all()


def test_soil_acts_alike_on_an_excavator_with_two_joints_on_their_stops(rng):
    envs = gym.make_vec(EXCAVATOR, 500, precision="float32")
    (boom, _), (_, stick), _ = envs.model.joint_limits
    states = np.zeros((500, 6))
    states[:, :3] = np.column_stack([np.full(500, boom), np.full(500, stick), rng.uniform(-2, 0.5, 500)])
    actions = np.column_stack([np.full(500, -1), np.ones(500), rng.uniform(-1, 1, 500)])
    envs.reset(seed=0, options={"state": states})
    envs.step(actions)
    assert_allclose(envs.state, envs.model.step(states, actions * envs.model.effort_limits), atol=3e-3)


def test_a_snapshot_of_another_precision_is_refused():
    single, double = gym.make_vec(CART, 2, precision="float32"), gym.make_vec(CART, 2)
    single.reset()
    with pytest.raises(ValueError, match="its precision is 'float32'"):
        double.restore(single.snapshot())
