"""No steady offset under a constant model error or load."""

import math

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ARM, CART
from test_realism import Park

from lagrange_envs import evaluate
from lagrange_envs.control import Controller, make_controller

WIND = {"force": 0.1, "duration": 1e3, "at": [0], "direction": 0}
UNAWARE = {"adaptation": math.inf}
PAYLOAD = {"randomize": {"payload_mass": 0.5, "link2_mass": 1.3}, "start": {"slide_position": 0.2}}
ARM_NOISE = {"base_angle": 0.002, "wrist_angle": 0.002, "slide_position": 0.002, "base_velocity": 0.02}


def played(envs, controller, steps, **reset):
    observations, _ = envs.reset(seed=0, options=reset)
    states = []
    for _ in range(steps):
        observations, _, terminated, *_ = envs.step(controller(observations))
        assert not terminated.any()
        states.append(envs.state)
    return np.array(states)


@pytest.mark.parametrize("noise", [{}, {"cart_position": 0.002, "pole_angle": 0.002}])
@pytest.mark.parametrize("name", ["lqr", "energy", "ilqr", "mppi"])
def test_the_cart_parks_at_zero_with_its_pole_leaning_into_a_wind(name, noise):
    envs = gym.make_vec(CART, 2, task="swingup", start={"pole_angle": 0}, duration=30, push=WIND, sensor_noise=noise)
    x, angle = played(envs, make_controller(name, envs), 1100)[-150:, :, :2].mean(axis=0).T
    assert_allclose(angle, math.atan(0.1 / 0.981), atol=1e-3)
    assert np.abs(x).max() < (0.01 if noise else 1e-3)
    unaware = played(envs, make_controller(name, envs, adaptation=math.inf), 750)
    assert np.abs(unaware[-1, :, 0]).min() > 0.1


@pytest.mark.parametrize("options", [{}, {"action_delay": 3}, {"sensor_noise": ARM_NOISE}])
@pytest.mark.parametrize("name", ["computed_torque", "ilqr", "mppi"])
def test_the_arm_reaches_its_goal_with_a_payload_that_it_was_not_told_of(name, options):
    envs, goal = gym.make_vec(ARM, 2, duration=30, **PAYLOAD, **options), [0.9, 0.2]

    def miss(**keywords):
        states = played(envs, make_controller(name, envs, **keywords), 550, goal=goal)
        return np.linalg.norm(envs.model.tip_position(states[-100:, :, :3]).mean(axis=0) - goal, axis=-1)

    allowed = 3e-3 if name == "mppi" else 1e-3  # its samples keep it wandering
    assert miss().max() < allowed < miss(adaptation=math.inf).min() / 3


def test_the_estimate_is_the_payloads_weight_and_a_restored_state_does_not_upset_it():
    class Hold(Controller):
        def decide(self, situation):
            self.load, (q, qd) = situation.load, np.hsplit(situation.state, 2)
            return self.model.inverse_dynamics(q, qd, 100 * ([0.3, 0.2, 0.5] - q) - 20 * qd) - situation.load

    envs = gym.make_vec(ARM, 2, duration=30, randomize={"payload_mass": 0.4})
    controller = Hold(envs)
    q = played(envs, controller, 600)[-1, :, :3]
    weight = -0.4 * 9.81 * envs.model.tip_jacobian(q)[:, 1]
    assert_allclose(controller.load, weight, atol=1e-3)
    controller.mark_restarts(np.zeros(2, bool))
    controller(envs.reset(options={"state": [2, 0.4, -1, 3, 0, 0]})[0])
    assert_allclose(controller.load, weight, atol=1e-3)


@pytest.mark.parametrize("name", ["lqr", "ilqr"])
def test_controllers_read_what_the_task_drew(name):
    envs = gym.make_vec(CART, 3, task=Park, cost_weights={"position": 0.1})
    assert_allclose(played(envs, make_controller(name, envs), 490)[-1, :, 0], envs.drawn["place"], atol=0.01)
    with pytest.raises(ValueError, match="lacks drawn"):
        make_controller(name, gym.make(CART, task=Park, observation=["cart_position", "pole_angle"]))


def test_a_preview_follows_a_winding_reference_more_closely():
    times = np.linspace(0, 4, 41)
    points = np.column_stack([0.8 + 0.12 * np.cos(7 * times), 0.12 * np.sin(7 * times)])
    options = {"task": "track", "duration": 4, "action_delay": 3, "reference": {"times": times, "points": points}}
    blind, seeing = (
        evaluate(ARM, "ilqr", 3, timed=1, controller_options={"preview": flag}, **options).summary["tracking_error"]
        for flag in (False, True)
    )
    assert seeing.high < 0.003 < blind.low / 3


def test_short_pushes_are_not_taken_for_a_load():
    options = {"task": "balance", "push": {"force": 0.5, "duration": 0.1, "rate": 1}}
    usual, unaware = (evaluate(CART, "lqr", 500, controller_options=each, **options) for each in ({}, UNAWARE))
    assert usual.compare(unaware).summary["solved"].value > -0.04
