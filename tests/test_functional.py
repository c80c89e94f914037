"""The functional env, against `gym.make_vec` and against differences."""

import pickle

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import ARM, CART, EXCAVATOR, random_actions

from lagrange_envs import make_functional
from lagrange_envs.errors import SimulationError
from lagrange_envs.interop import jax_library

REALISM = {
    "randomize": {"gravity": (5, 12)},
    "action_noise": 0.05,
    "action_delay": 2,
    "push": {"force": 0.5, "duration": 0.05, "rate": 10},
}
CASES = {
    "cart": (CART, {"task": "balance", "duration": 0.3, "params": {"pole_length": np.linspace(0.2, 1, 11)}}),
    "discrete": (CART, {"action": "discrete", "max_episode_steps": 7, "precision": "float32", **REALISM}),
    "arm": (
        ARM,
        {
            "task": "track",
            "duration": 0.2,
            "action": "position",
            "observation": {"policy": ["tip", "goal_error", "previous_action"], "critic": ["params", "time"]},
            "sensor_noise": {"base_angle": 0.01},
            "extra_info": ["effort", "cost_terms", "params", "within_tolerance"],
            **REALISM,
        },
    ),
    "drawn": (
        ARM,
        {
            "task": "avoid",
            "scenario": "realistic",
            "duration": 0.2,
            "randomize": {"gravity": {"normal": (9, 1)}},
            "start": {"wrist_velocity": {"choice": [-1, 2]}},
            "push": {"force": 5, "duration": 0.05, "at": [0, 0.1]},
            "extra_info": ["residuals", "is_success"],
        },
    ),
    "excavator": (EXCAVATOR, {"task": "reach", "duration": 0.2, "observation": "goal_dict", "reward": "quadratic"}),
}


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def row(observation, env):
    return jax.tree.map(lambda part: np.asarray(part, np.float32)[env], observation)


def assert_plays_as_a_batch(using, id, options, tolerance=0.0):
    options = {"precision": "float64"} | options
    env = make_functional(id, 11, using, **options)
    batch = gym.make_vec(id, 11, autoreset_mode="same_step", **options | {"extra_info": ["effort", "cost_terms"]})
    assert env.single_action_space == batch.single_action_space and env.observation_names == batch.observation_names

    def check(ours, theirs):
        jax.tree.map(lambda a, b: assert_allclose(np.asarray(a, b.dtype), b, tolerance, tolerance), ours, theirs)

    state, observation = env.reset(2**40 + 5)
    check(observation, batch.reset(seed=2**40 + 5)[0])
    ends = 0
    for action in random_actions(batch, 35):
        state, *results, info = env.step(state, action)
        *theirs, their_info = batch.step(action)
        check(results, theirs)
        check(state.motion, batch.state)
        ended = theirs[2] | theirs[3]
        for index in range(11):
            source = their_info["final_info"] if ended[index] else their_info
            cost = sum(terms[index] for name, terms in source["cost_terms"].items() if name[0] != "_")
            assert float(info["cost"][index]) == pytest.approx(cost, rel=1e-5 + tolerance)
            assert bool(info["is_success"][index]) == bool(
                ended[index] and "is_success" in source and source["is_success"][index]
            )
            check(
                row(info["final_obs"], index), their_info["final_obs"][index] if ended[index] else row(theirs[0], index)
            )
            if "effort" in info:
                check(info["effort"][index], source["effort"][index])
        ends += ended.sum()
    assert ends >= 22


@pytest.mark.parametrize("using", ["jax", "torch"])
@pytest.mark.parametrize("case", CASES)
def test_it_plays_the_episodes_of_a_batch_bit_for_bit(using, case):
    assert_plays_as_a_batch(using, *CASES[case])


def test_jaxs_own_operations_play_them_too(monkeypatch):
    monkeypatch.setattr(jax_library.LIBRARY, "by_kernel", False)
    assert_plays_as_a_batch("jax", *CASES["cart"], tolerance=1e-6)
    with jax.enable_x64(False):
        assert_plays_as_a_batch("jax", *CASES["discrete"], tolerance=1e-4)


def test_success_is_reported():
    env = make_functional(CART, 50, "torch", task="balance", duration=0.04)
    state, _ = env.reset(0)
    state, *_, first = env.step(state, torch.zeros(50, 1))
    *_, last = env.step(state, torch.zeros(50, 1))
    assert not first["is_success"].any() and 40 < last["is_success"].sum() < 50


def total(env, actions, cut=None):
    state, _ = env.reset(3)
    sums = 0.0
    for index, action in enumerate(actions):
        state, observation, reward, _, _, info = env.step(state.detach() if index == cut else state, action)
        sums = reward.sum() + observation.sum() + 0.1 * info["cost"].sum()
    return sums


@pytest.mark.parametrize(("id", "options"), [(CART, REALISM), (ARM, {})])
def test_gradients_reach_back_through_the_steps(id, options, rng):
    env = make_functional(id, 3, "torch", precision="float64", **options)
    actions = torch.tensor(rng.uniform(-0.9, 0.9, (6, 3, *env.single_action_space.shape)), requires_grad=True)
    assert torch.autograd.gradcheck(lambda actions: total(env, actions), actions)
    (expected,) = torch.autograd.grad(total(env, actions), actions)
    assert expected[0].all()
    in_jax = make_functional(id, 3, "jax", **options)
    assert_allclose(jax.grad(lambda actions: total(in_jax, actions))(actions.detach().numpy()), expected, atol=1e-12)


def test_a_reset_and_detach_cut_the_gradient():
    for options, cut in (({"duration": 0.06}, None), ({}, 3)):
        actions = torch.zeros(6, 3, 1, requires_grad=True)
        total(make_functional(CART, 3, "torch", action_delay=1, **options), actions, cut).backward()
        env = make_functional(CART, 3, "jax", action_delay=1, precision="float32", **options)
        for gradient in (actions.grad, jax.grad(lambda actions: total(env, actions, cut))(jnp.zeros((6, 3, 1)))):  # noqa: B023
            assert not gradient[:3].any() and gradient[3].all()


def test_jit_scan_and_vmap_over_traced_seeds():
    with jax.enable_x64(False):
        env = make_functional(CART, 4, duration=0.1)

        def returns(seed):
            def step(carry, _):
                state, observation, reward, *_ = env.step(carry[0], -carry[1][:, :1])
                return (state, observation), reward

            return jax.lax.scan(step, env.reset(seed), length=12)[1].sum(axis=0)

        together = jax.jit(jax.vmap(returns))(jnp.array([0, 2]))
        assert together.dtype == env.single_observation_space.dtype == np.float32
        assert np.array_equal(together, [returns(0), returns([2, 3, 4, 5])])
        assert np.array_equal(together[0, 2:], together[1, :2])
        assert not np.array_equal(returns(jax.random.key(0)), returns(jax.random.key(1)))
        with pytest.raises(ValueError, match="jax_enable_x64"):
            make_functional(CART, precision="float64")


def test_a_state_can_be_stepped_twice_and_pickled():
    env = make_functional(CART, 2, "torch", **REALISM)
    state, _ = env.reset(0)
    first = env.step(state, torch.ones(2, 1))[1]
    env, state = pickle.loads(pickle.dumps((env, state)))
    assert torch.equal(first, env.step(state, torch.ones(2, 1))[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"using": "casadi"}, "Valid choices: jax, torch"),
        ({"render_mode": "rgb_array"}, "draws nothing"),
        ({"observation": "pixels"}, "draws nothing"),
        ({"reward": np.sum}, "no reward function"),
        ({"autoreset_mode": "next_step"}, "same step"),
        ({"num_envs": 0}, "num_envs"),
        ({"randomize": {"pole_mass": (1, 0.5)}}, "above"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        make_functional(CART, **options)


@pytest.mark.parametrize("using", ["jax", "torch"])
def test_bad_steps(using):
    env = make_functional(CART, 2, using)
    state, _ = env.reset(0)
    with pytest.raises(ValueError, match="needs a seed"):
        env.reset(None)
    with pytest.raises(ValueError, match=r"must have shape \(2, 1\)"):
        env.step(state, [0, 0])
    for other in (
        {"num_envs": 3},
        {"num_envs": 2, "randomize": {"gravity": (1, 2)}},
        {"num_envs": 2, "action_delay": 1},
    ):
        with pytest.raises(ValueError, match="this env's"):
            env.step(make_functional(CART, using=using, **other).reset(0)[0], [[0], [0]])
    if using == "torch":
        with pytest.raises(SimulationError, match="Env 1 failed"):
            env.step(state, [[0], [np.nan]])
    else:
        assert np.isnan(env.step(state, [[0], [np.nan]])[2]).tolist() == [False, True]


@pytest.mark.parametrize("using", ["jax", "torch"])
def test_staggered_envs_end_one_after_another(using):
    env = make_functional(CART, 4, using, duration=0.08, extra_info=["margin"])
    state, ends = env.staggered(env.reset(0)[0]), []
    for _ in range(4):
        margin = 1 - np.abs(np.asarray(state.motion[:, 0])) / 2.4
        state, _, _, _, truncated, info = env.step(state, np.zeros((4, 1)))
        ends.append(np.flatnonzero(np.asarray(truncated)).tolist())
        assert_allclose(info["margin"], margin, atol=2e-3)
    assert ends == [[3], [2], [1], [0]]


def test_a_staggered_env_still_gets_its_later_pushes():
    push = {"force": 1, "duration": 0.02, "at": [0.02, 0.36], "direction": 0}
    ends = []
    for times in ([0.02, 0.36], [0.02]):
        env = make_functional(CART, 4, "torch", duration=0.4, push=push | {"at": times})
        state = env.staggered(env.reset(0)[0])
        for _ in range(4):
            state, *_ = env.step(state, np.zeros((4, 1)))
        ends.append(state.motion[:, 3])
    assert (ends[0] != ends[1]).tolist() == [False, False, False, True]
