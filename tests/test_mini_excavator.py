"""The mini-excavator's actuators, against the figures that the eXactMPC project gives, and against SciPy."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.optimize import lsq_linear
from support import EXCAVATOR, MINI, make, random_efforts, random_states

from lagrange_envs import evaluate, make_model

LENGTHS = [
    np.poly1d([0.0086, -0.0459, -0.0104, 0.2956, 1.042]),
    np.poly1d([0.0078, 0.0917, 0.2910, 0.0646, 1.0149]),
    np.poly1d([0.0048, 0.0288, 0.0225, -0.1695, 0.9434]),
]
SPEED, FORCE, POWER = 471.24 / 2444.16, 60 * 2444.16 * 0.64, 8250 * 0.64
IN_AIR = {"bucket_width": 0}
BURIED = [-0.05, -1.1, -0.7, 0, 0, 0]


def lengths(q):
    return np.stack([length(q[..., index]) for index, length in enumerate(LENGTHS)], axis=-1)


def test_it_has_the_excavators_bodies_and_the_published_actuators(rng):
    model, excavator = make_model(MINI), make_model(EXCAVATOR)
    q = random_states(model, rng, 100)[:, :3]
    assert_allclose(model.mass_matrix(q), excavator.mass_matrix(q))
    assert_allclose(model.gravity_forces(q), excavator.gravity_forces(q))
    assert (model.state_names, model.joint_limits.tolist()) == (excavator.state_names, excavator.joint_limits.tolist())
    assert_allclose(
        np.transpose([row[0] for row in model.equations.actuators(list(q.T), model.p)]), lengths(q), atol=2e-3
    )
    assert_allclose(model.effort_limits, SPEED)


@pytest.mark.parametrize("action", [[1, 0, 0], [0, -1, 0], [0, 0, 0.5], [-1, 0.5, -1], [1, -1, 1]])
def test_an_action_is_each_actuators_speed_and_raises_the_angle(action):
    env = make(MINI, params=IN_AIR)
    env.reset(options={"state": [0.3, -1.2, -0.9, 0, 0, 0]})
    poses = np.array([env.state[:3] for _ in range(30) if env.step(action)])
    assert np.sign(poses[-1] - [0.3, -1.2, -0.9]).tolist() == np.sign(action).tolist()
    assert_allclose(np.abs(lengths(poses[-1]) - lengths(poses[19])) / 0.2, SPEED * np.abs(action), rtol=0.02)


@pytest.mark.parametrize("params", [{}, {"boom_friction": 300, "bucket_friction": 50}])
def test_it_holds_still_without_a_command(params, rng):
    model = make_model(MINI, params)
    resting = random_states(model, rng, 50, speed=0)
    resting[:10, :3] = np.where(rng.random((10, 3)) < 0.5, *model.joint_limits.T)
    assert (model.rollout(resting, np.zeros((200, 3))) == resting[:, None]).all()
    moved = model.rollout(resting, np.concatenate([np.tile([0, SPEED, 0], (200, 1)), np.zeros((50, 3))]))
    free = moved[model.tip_position(moved[..., :3])[..., 1].min(axis=1) > -0.957]
    assert_allclose(free[:, -1, :3], np.where([0, 1, 0], model.joint_limits[1, 1], free[:, 0, :3]), atol=1e-3)


def test_motion_at_the_force_limit_matches_scipy(rng):
    model = make_model(MINI, IN_AIR | {"max_power": 1e9, "motor_max_torque": 20})
    is_saturated = []

    def derivative(_, x):
        """Of the accelerations that bounded forces can give, Gauss's principle takes the nearest to those wanted."""
        q, qd = x[:3], x[3:]
        ahead, behind = (np.array(model.equations.actuators(list(q + step), model.p))[:, 0] for step in (1e-6, -1e-6))
        limits, root = FORCE / 3 * np.abs(ahead - behind) / 2e-6, np.linalg.cholesky(model.mass_matrix(q))
        needed = model.inverse_dynamics(q, qd, model.derivative(x, effort)[3:])
        forces = lsq_linear(np.linalg.inv(root), np.linalg.solve(root, needed), (-limits, limits), "bvls").x
        is_saturated.append((np.abs(needed) > limits).any())
        return [*qd, *model.forward_dynamics(q, qd, forces)]

    for effort in random_efforts(model, rng, 4):
        state = [0.3, -1.5, -0.8, 0, 0, 0]
        exact = solve_ivp(derivative, (0, 0.3), state, rtol=1e-7, atol=1e-8).y[:, -1]
        assert_allclose(model.rollout(state, [effort] * 15)[-1], exact, atol=2e-3)
    assert 0.1 < np.mean(is_saturated) < 0.9


def test_the_motors_share_their_power(rng):
    model = make_model(MINI, IN_AIR | {"bucket_mass": 200})
    efforts = np.sign(random_efforts(model, rng, 200, 6)).repeat(10, axis=1) * SPEED
    q, qd = np.split(model.rollout(random_states(model, rng, 200, speed=0), efforts), 2, axis=-1)
    energy = model.energy(q, qd)
    assert 0.95 * POWER < (energy[:, 10:] - energy[:, :-10]).max() / 0.2 < 1.02 * POWER


def test_soil_slows_it_and_hard_soil_stalls_it():
    def after_pulling(cohesion):
        model = make_model(MINI, {"soil_cohesion": cohesion})
        states = model.rollout(BURIED, np.tile([0, -SPEED, 0], (25, 1)))
        q, qd = states[-1, :3], states[-1, 3:]
        return model, q, qd, np.abs(LENGTHS[1].deriv()(q[1]) * qd[1])

    assert after_pulling(0)[3] == pytest.approx(SPEED, rel=0.01)
    model, q, qd, speed = after_pulling(3000)
    drawn = (model.gravity_forces(q) - model.contact_forces(q, qd)) @ qd
    assert speed < 0.8 * SPEED and drawn == pytest.approx(POWER, rel=0.05)
    model, q, qd, _ = after_pulling(1e6)
    assert_allclose(model.tip_position(q), model.tip_position(BURIED[:3]), atol=1e-3)


def test_grade_draws_a_line_in_the_soil_that_the_machine_can_follow():
    envs = gym.make_vec(MINI, 200)
    envs.reset(seed=0)
    x, y = np.moveaxis(envs.goal_at(np.linspace(2.5, 10, 30)), -1, 0)
    slopes = (y[:, 1:] - y[:, :1]) / (x[:, 1:] - x[:, :1])
    assert (y < -1.0).all() and np.ptp(slopes, axis=1).max() < 1e-6
    assert 0.35 < np.mean(np.abs(slopes[:, 0]) < 1e-9) < 0.65 and np.abs(slopes).max() > 0.1
    assert (envs.model.tip_position(envs.state[:, :3])[:, 1] > -0.9).all() and not envs.state[:, 3:].any()


@pytest.mark.parametrize("task", ["grade", "reach"])
def test_ilqr_solves_it_and_doing_nothing_does_not(task):
    assert evaluate(MINI, "ilqr", 3, task=task).summary["solved"].value == 1
    assert evaluate(MINI, lambda env: lambda observation: np.zeros(3), 20, task=task).summary["solved"].value == 0


@pytest.mark.parametrize("power", [300, 2000])
def test_a_weak_supply_holds_from_rest(power, rng):
    model = make_model(MINI, IN_AIR | {"max_power": power})
    efforts = np.sign(random_efforts(model, rng, 100, 1)).repeat(20, axis=1) * SPEED
    q, qd = np.split(model.rollout(random_states(model, rng, 100, 0.3, speed=0), efforts), 2, axis=-1)
    assert 0.9 < np.diff(model.energy(q, qd)).max() / model.dt / (0.64 * power) < 1.05


def test_linearize_stays_moderate_at_the_power_limit_in_soil():
    state = [-0.2750989, -0.7125274, -1.1591848, -0.0861287, 0.2610752, -0.3920026]
    assert np.abs(make_model(MINI).linearize(state, np.array([0.3, 0.3, -1]) * SPEED)[0]).max() < 50
