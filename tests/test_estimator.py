"""The Kalman filter beats its sensors, knows its own error, and serves any controller."""

import gymnasium as gym
import numpy as np
import pytest
from support import ARM, CART, EXCAVATOR, make

from lagrange_envs import make_model
from lagrange_envs.control import ExtendedKalmanFilter, Filtered, make_controller

POSITIONS = ["cart_position", "pole_cos", "pole_sin"]
DRIVERS = {CART: "energy", ARM: "computed_torque", EXCAVATOR: "computed_torque"}


def noise_on(id):
    return {name: 0.05 if name.endswith("velocity") else 0.01 for name in make_model(id).state_names}


def track(id, **options):
    """The filter's errors (steps, envs, 2n) under closed-loop control, and their squares in its own deviations."""
    envs = gym.make_vec(id, 100, sensor_noise=noise_on(id), action_noise=0.05, **options)
    controller, estimator = make_controller(DRIVERS[id], envs), ExtendedKalmanFilter(envs)
    observations, _ = envs.reset(seed=1_000_000)
    errors, scores, failed = [], [], np.zeros(100, bool)
    for _ in range(190):
        error = estimator.update(observations) - envs.state
        errors.append((error + np.pi) % (2 * np.pi) - np.pi)
        scores.append((errors[-1] * np.linalg.solve(estimator.covariance, errors[-1][..., None])[..., 0]).sum(axis=1))
        actions = controller(observations)
        estimator.predict(actions)
        observations, _, terminated, *_ = envs.step(actions)
        failed |= terminated
    assert failed.mean() < 0.5
    return np.array(errors)[:, ~failed], np.array(scores)[:, ~failed]


@pytest.mark.parametrize(
    ("id", "options"), [(CART, {}), (CART, {"action_delay": 3, "action": "effort"}), (ARM, {}), (EXCAVATOR, {})]
)
def test_beats_each_sensor_with_a_consistent_covariance(id, options):
    errors, scores = track(id, **options)
    assert (np.sqrt(np.mean(errors**2, axis=(0, 1))) < list(noise_on(id).values())).all()
    # A consistent filter's score averages one for each component of the state.
    assert scores.mean() / errors.shape[-1] == pytest.approx(1, abs=0.1)


def test_recovers_rates_from_positions():
    errors, scores = track(CART, observation=POSITIONS)
    by_differences = np.sqrt(2) * 0.01 / 0.02
    assert np.sqrt(np.mean(errors[10:, :, 2:] ** 2)) < by_differences / 10
    assert scores.mean() / 4 == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(
    "options",
    [{"push": {"force": 0.3, "duration": 0.1, "rate": 2}}, {"randomize": {"pole_length": (0.4, 0.6)}}],
    ids=["push", "randomize"],
)
def test_allows_for_the_disturbances_that_the_env_declares(options):
    assert 0.5 < track(CART, **options)[1].mean() / 4 < 1.5


def test_a_policy_that_needs_rates_runs_on_noisy_positions():
    full = make(CART)
    env = make(CART, observation=POSITIONS, sensor_noise={"cart_position": 0.01, "pole_angle": 0.02})
    controller = Filtered(make_controller("ppo", full), env, like=full)
    (observation, _), info = env.reset(seed=500), {}
    while not info:
        observation, *_, info = env.step(controller(observation))
    assert info["is_success"]


@pytest.mark.parametrize(("id", "observation"), [(ARM, "goal_dict"), (EXCAVATOR, "features")])
def test_without_noise_a_filtered_controller_sees_what_the_env_shows(id, observation):
    envs = gym.make_vec(id, 2, observation=observation)
    seen, driver = [], make_controller("computed_torque", envs)
    controller = Filtered(lambda estimate: seen.append(estimate) or driver(estimate), envs)
    observations, _ = envs.reset(seed=0)
    for _ in range(100):
        shown, observations = observations, envs.step(controller(observations))[0]
    assert seen[-1] in envs.observation_space
    flat = [gym.spaces.flatten(envs.observation_space, each) for each in (seen[-1], shown)]
    np.testing.assert_allclose(*flat, atol=0.01)


def test_refuses_misuse():
    env = make(CART)
    estimator = ExtendedKalmanFilter(env)
    with pytest.raises(ValueError, match="call update"):
        estimator.predict([0.0])
    assert estimator.update(env.reset(seed=0)[0]).shape == (4,) and estimator.covariance.shape == (4, 4)
    with pytest.raises(ValueError, match="action must have shape"):
        estimator.predict([0.0, 0.0])
    with pytest.raises(ValueError, match="lacks time"):
        Filtered(lambda observation: [0.0], env, like=make(CART, observation=["time"]))
    with pytest.raises(ValueError, match="same system and task"):
        Filtered(lambda observation: [0.0], env, like=gym.make_vec(ARM, 2))
