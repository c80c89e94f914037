"""The controllers solve their tasks, follow the env's options, and refuse what they cannot serve."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from support import ARM, CART, DOUBLE, EXCAVATOR, make

from lagrange_envs import evaluate, make_model
from lagrange_envs.control import Controller, controllers_for, make_controller

POSITIONS = ["cart_position", "pole_cos", "pole_sin"]


def play(envs, controller, seed=500):
    """Whether each env's first episode was solved, and its states (steps, envs, 2n)."""
    observations, _ = envs.reset(seed=seed)
    controller.reset()
    states, failed = [], np.zeros(envs.num_envs, bool)
    for _ in range(round(envs.options.duration / envs.dt)):
        actions = controller(observations)
        assert actions in envs.action_space
        observations, _, terminated, _, info = envs.step(actions)
        failed |= terminated
        states.append(envs.state)
    return info.get("is_success", False) & ~failed, np.array(states)


def solved(id, name, count=3, keywords=None, **options):
    envs = gym.make_vec(id, count, **options)
    return play(envs, make_controller(name, envs, **keywords or {}))[0]


@pytest.mark.parametrize(
    ("id", "name"),
    [
        *((CART, name) for name in ("energy", "ilqr", "mppi")),
        *((id, name) for id in (ARM, EXCAVATOR) for name in ("pid", "computed_torque", "ilqr", "mppi")),
        *((DOUBLE, name) for name in ("lqr", "ilqr", "mppi")),
    ],
)
def test_solves_the_default_task(id, name):
    assert solved(id, name, count=2).all()


@pytest.mark.parametrize("name", ["energy", "ilqr", "mppi"])
@pytest.mark.parametrize(
    "options",
    [
        {"dt": 0.08},
        {"action_delay": 8, "action": "effort", "observation": "state"},
        {"params": {"pole_length": [0.25, 0.7], "cart_mass": [4, 1], "cart_max_force": [50, 12]}},
        {"params": {"rail_limit": 0.8}},
        {"observation": POSITIONS, "sensor_noise": {"cart_position": 0.01, "pole_angle": 0.02}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_swing_up_follows_the_options(name, options):
    assert solved(CART, name, count=2, **options).all()


@pytest.mark.parametrize("name", ["pid", "computed_torque", "ilqr", "mppi"])
@pytest.mark.parametrize(
    "options",
    [
        {"dt": 0.1},
        {"action_delay": 5, "observation": "goal_dict"},
        {"params": {"gravity": 0, "base_damping": 0, "slide_damping": 0, "wrist_damping": 0}},
    ],
    ids=lambda options: next(iter(options)),
)
def test_reach_follows_the_options(name, options):
    assert solved(ARM, name, count=2, **options).all()


@pytest.mark.parametrize("name", ["energy", "ilqr", "mppi"])
def test_an_episode_is_the_same_alone_in_a_batch_and_again(name):
    envs, env = gym.make_vec(CART, 3, duration=1), make(CART, duration=1)
    controller = make_controller(name, envs)
    _, states = play(envs, controller)
    np.testing.assert_array_equal(play(envs, controller)[1], states)

    controller, (observation, _) = make_controller(name, env), env.reset(seed=502)
    for _ in states:
        observation = env.step(controller(observation))[0]
    np.testing.assert_allclose(env.state, states[-1, 2], atol=1e-9)


def test_only_an_oracle_learns_what_randomize_drew():
    envs = gym.make_vec(ARM, 3, randomize={"payload_mass": (0.4, 0.5)})
    nominal, oracle = (make_controller("computed_torque", envs, model=model) for model in ("nominal", "true"))
    play(envs, nominal)
    assert nominal.model.params["payload_mass"] == 0
    for seed in (1, 7):
        assert play(envs, oracle, seed)[0].all()
        np.testing.assert_array_equal(oracle.model.values, envs.model.values)


def test_gains_follow_set_params_and_a_given_model():
    env = make(CART)
    controller = make_controller("lqr", env)
    before = controller.gain
    given = make_controller("lqr", env, model=make_model(CART, {"pole_length": 1.0}))
    env.set_params(pole_length=1.0)
    controller.reset()
    controller(env.reset(seed=0)[0])
    assert not np.allclose(controller.gain, before)
    np.testing.assert_array_equal(controller.gain, given.gain)


def test_near_upright_ilqr_agrees_with_the_riccati_equation():
    env = make(CART, action="effort", cost_weights={"position": 2.0})
    observation, _ = env.reset(seed=0, options={"state": [0.02, -0.01, 0.0, 0.03]})
    linear, iterated = (make_controller(name, env)(observation) for name in ("lqr", "ilqr"))
    assert abs(linear[0]) > 0.1
    np.testing.assert_allclose(iterated, linear, rtol=2e-3)


def test_pid_does_not_wind_up_against_a_limit():
    envs = gym.make_vec(ARM, 2, params={"base_max_torque": 1.0})  # too weak to lift the arm
    controller = make_controller("pid", envs)
    play(envs, controller)
    assert np.abs(controller.integral[:, 0]).max() < 10


def test_a_goal_out_of_reach_is_approached_within_the_stops():
    envs = gym.make_vec(ARM, 2)
    controller = make_controller("computed_torque", envs)
    observations, _ = envs.reset(seed=0, options={"goal": [0.0, 3.0]})
    for _ in range(150):
        observations = envs.step(controller(observations))[0]
    assert envs.model.tip_position(envs.state[:, :3])[:, 1].min() > 1.25


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize("name", ["ilqr", "mppi"])
def test_a_copy_made_mid_episode_decides_alike(name, duplicate):
    env = make(CART, action_delay=2, sensor_noise={"pole_angle": 0.01})
    controller, (observation, _) = make_controller(name, env), env.reset(seed=0)
    observation = env.step(controller(observation))[0]
    twin = duplicate(controller)
    for _ in range(30):
        np.testing.assert_array_equal(twin(observation), action := controller(observation))
        observation = env.step(action)[0]


def test_a_subclass_is_given_the_state_at_which_its_action_will_act():
    class Recorder(Controller):
        def decide(self, situation):
            seen.append(situation.state[0])
            return np.array([[8.0 * np.sin(len(seen) / 5)]])

    env, seen, states = make(CART, action_delay=3), [], []
    controller, (observation, _) = Recorder(env), env.reset(seed=0, options={"state": [0, 3, 0, 14]})
    for _ in range(60):
        states.append(env.state)
        observation = env.step(controller(observation))[0]
    assert states[-1][1] > 2 * np.pi
    np.testing.assert_allclose(seen[:-3], states[3:], atol=1e-5)


def test_controllers_for():
    assert controllers_for(gym.make(CART)) == ["lqr", "energy", "ilqr", "mppi", "ppo", "policy"]
    assert controllers_for(gym.make_vec(ARM, 2, observation="state")) == ["pid", "computed_torque", "ilqr", "mppi"]
    assert controllers_for(gym.make_vec(DOUBLE, 2)) == ["lqr", "ilqr", "mppi"]
    assert controllers_for(gym.make(CART, action="discrete")) == []


@pytest.mark.parametrize(
    ("id", "name", "options", "keywords", "message"),
    [
        (CART, "ilrq", {}, {}, "Did you mean 'ilqr'"),
        (CART, "ilqr", {}, {"horizn": 1}, "Did you mean 'horizon'"),
        (CART, "ilqr", {}, {"horizon": 0.001}, "horizon"),
        (CART, "mppi", {}, {"samples": 2.5}, "samples"),
        (CART, "lqr", {}, {"model": "ture"}, "Did you mean 'true'"),
        (CART, "lqr", {"dt": 0.01}, {"model": make_model(CART)}, "system and dt"),
        (CART, "lqr", {"action": "velocity"}, {}, "action='velocity'"),
        (CART, "lqr", {"observation": "pixels"}, {}, "lacks cart_position"),
        (CART, "lqr", {"observation": ["cart_position", "pole_cos"]}, {}, "lacks pole_angle"),
        (CART, "lqr", {"observation": POSITIONS}, {"filtered": False}, "velocity"),
        (CART, "pid", {}, {}, "goal"),
        (CART, "energy", {"params": {"gravity": 0}}, {}, "gravity"),
        (ARM, "lqr", {}, {}, "without a goal"),
        (ARM, "energy", {}, {}, "pole"),
        (ARM, "ilqr", {"observation": ["base_angle", "slide_position", "wrist_angle"]}, {}, "lacks goal"),
    ],
)
def test_refuses_at_construction(id, name, options, keywords, message):
    with pytest.raises(ValueError, match=message):
        make_controller(name, gym.make_vec(id, 2, **options), **keywords)


def test_refuses_other_envs_and_bad_observations():
    with pytest.raises(ValueError, match="lagrange_envs env"):
        make_controller("ilqr", gym.make("CartPole-v1"))
    with pytest.raises(ValueError, match="wrapper"):
        make_controller("ilqr", gym.wrappers.RescaleAction(gym.make(CART), np.float32(0), np.float32(1)))
    controller = make_controller("ilqr", gym.make(CART))
    for observation in (np.zeros(4), np.zeros((2, 5)), [np.nan] * 5, "up", None):
        with pytest.raises(ValueError, match="observation"):
            controller(observation)
    assert controller([[0, 1, 0, 0, 0]]).shape == (1, 1)


def test_ignoring_the_soil_tracks_worse():
    def error(model):
        report = evaluate(EXCAVATOR, "computed_torque", 4, controller_options={"model": model})
        return report.summary["tracking_error"].value

    assert error(make_model(EXCAVATOR, {"bucket_width": 0})) > 3 * error("nominal")
