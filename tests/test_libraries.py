"""What other libraries assume of an env."""

import subprocess
import sys
from collections import UserDict, UserList
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from support import ARM, CART, DOUBLE, assert_same, make

import lagrange_envs
from lagrange_envs.systems.rpr_arm.tasks import SYSTEM, ArmReach


@pytest.mark.parametrize("caught", [TypeError, ValueError])
@pytest.mark.parametrize("factory", [gym.make, gym.make_vec])
def test_a_probe_for_a_keyword_gets_pythons_own_words(factory, caught):
    with pytest.raises(caught, match="unexpected keyword argument 'frameskip'"):
        factory(CART, frameskip=1)


@pytest.mark.parametrize("id", [CART, DOUBLE])
def test_a_spec_survives_json(id):
    options = {
        "dt": np.float32(0.25),
        "action_delay": np.int64(1),
        "randomize": UserDict(gravity=np.array([1.0, 2.0])),
        "extra_info": {"effort"},
    }
    batch = {"num_envs": 2, "autoreset_mode": AutoresetMode.SAME_STEP, "params": {"cart_mass": np.array([1.0, 2.0])}}
    for factory, more in ((gym.make, {}), (gym.make_vec, batch)):
        env = factory(id, **options, **more)
        twin = factory(EnvSpec.from_json(env.spec.to_json()))
        assert twin.unwrapped.options == env.unwrapped.options and twin.spec == env.spec
        assert_same(twin.reset(seed=1), env.reset(seed=1))


def test_a_new_process_finds_a_users_system_from_its_json():
    code = "import sys, gymnasium as g; print(g.make(g.envs.registration.EnvSpec.from_json(sys.argv[1])).action_space)"
    command = [sys.executable, "-c", code, gym.make(DOUBLE).spec.to_json()]
    result = subprocess.run(command, cwd=Path(__file__).parents[1] / "examples", capture_output=True, text=True)
    assert result.stdout == "Box(-1.0, 1.0, (1,), float32)\n"


def test_any_sequence_will_do_for_a_pair_or_a_list():
    given = {"randomize": {"gravity": UserList([1, 2])}, "render_size": range(30, 32), "observation": UserList(["tip"])}
    options = make(CART, **given).options
    assert (options.randomize, options.render_size, options.observation) == ({"gravity": (1, 2)}, (30, 31), ("tip",))
    for wrong in ("12", {1, 2}):
        with pytest.raises(ValueError, match="low, high"):
            make(CART, randomize={"gravity": wrong})


def test_unbounded_components_have_infinite_bounds():
    env = gym.make(CART)
    assert env.observation_space.high.tolist() == [np.inf, 1, 1, np.inf, np.inf]
    with pytest.raises((AssertionError, ValueError)):
        gym.wrappers.RescaleObservation(env, np.float32(-1), np.float32(1))


@pytest.mark.parametrize("factory", [gym.make, lambda id: gym.make_vec(id, 3)])
def test_np_random_seed_replays_an_unseeded_reset(factory):
    env = factory(ARM)
    first = env.reset()[0]
    assert_same(env.reset(seed=env.np_random_seed)[0], first)


def test_attributes_can_be_asked_after_before_a_reset():
    env = gym.make(ARM)
    assert all(env.has_wrapper_attr(name) for name in ("state", "goal", "time", "model"))
    assert not env.has_wrapper_attr("mood") and getattr(env.unwrapped, "state", None) is None
    with pytest.raises(ResetNeeded):
        _ = env.unwrapped.state


def test_the_dicts_among_the_options_are_read_only():
    push = {"force": 1, "duration": 1, "rate": 1}
    env = make(CART, randomize={"gravity": (1, 2)}, push=push, observation={"a": ["tip"]})
    options = env.options
    for name in ("randomize", "sensor_noise", "push", "cost_weights", "observation"):
        with pytest.raises(TypeError, match="set_options"):
            getattr(options, name)["effort"] = 1
        with pytest.raises(TypeError, match="set_options"):
            getattr(options, name).clear()
    env.set_options(cost_weights=options.cost_weights | {"effort": 1})
    assert env.options.cost_weights["effort"] == 1


@pytest.mark.parametrize("mode", AutoresetMode)
def test_episode_id_changes_with_each_new_episode_alone(mode):
    envs = gym.make_vec(CART, 3, autoreset_mode=mode, duration=0.04)
    envs.reset(seed=0)

    def changed(call):
        before = envs.episode_id
        call()
        return (envs.episode_id != before).tolist()

    def step():
        envs.step(np.zeros((3, 1)))

    assert changed(lambda: envs.reset(seed=0)) == [True] * 3 and changed(step) == [False] * 3
    assert changed(lambda: envs.reset(seed=0, options={"reset_mask": np.arange(3) == 1})) == [False, True, False]
    assert changed(step) == [mode == AutoresetMode.SAME_STEP, False, mode == AutoresetMode.SAME_STEP]


def test_a_quadratic_reward_that_would_pay_for_quitting_is_refused():
    class Fenced(ArmReach):
        def limits(self, now):
            return [(now.qd[0], 3.0)]

        def residual_bounds(self, p):
            return {"distance": 3.0, "effort": 2.0}

    system = lagrange_envs.System(SYSTEM.equations, {"reach": Fenced})
    with pytest.raises(ValueError, match="ending early would pay"):
        make(ARM, system=system, reward="quadratic", observation="goal_dict")
    with pytest.raises(ValueError, match="residual_bounds of velocity"):
        make(ARM, system=system, reward="quadratic")
    assert make(ARM, system=system, reward="quadratic", cost_weights={"velocity": 0}).options.reward == "quadratic"
