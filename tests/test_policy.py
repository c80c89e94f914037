"""Exported policies, and those that ship."""

import io
import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import TQC, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize
from support import ARM, BUILT_IN, CART

from lagrange_envs import evaluate
from lagrange_envs.control import make_controller
from lagrange_envs.control.policies.network import ACTIVATIONS, HEADER
from lagrange_envs.control.policy import SHIPPED
from lagrange_envs.sb3 import export_policy, make_vec_env
from training.recipe import load_recipe

SWINGUP = SHIPPED / "cart_pendulum-swingup.npz"
GROUPS = {"observation": {"pose": ["tip", "slide_position"], "aim": ["goal"]}}
torch.set_num_threads(1)


def untrained(kind, venv, **keywords):
    buffer = {} if kind in (PPO, A2C) else {"buffer_size": 10}
    policy = "MultiInputPolicy" if isinstance(venv.observation_space, gym.spaces.Dict) else "MlpPolicy"
    return kind(policy, venv, seed=0, **buffer, **keywords)


@pytest.mark.parametrize(
    ("kind", "options", "normalize", "keywords"),
    [
        *((PPO, {}, {}, {"policy_kwargs": {"activation_fn": getattr(torch.nn, name)}}) for name in ACTIVATIONS),
        (PPO, {"action": "discrete"}, None, {}),
        (PPO, {"action": "position"}, {"clip_obs": 0.5}, {"use_sde": True, "policy_kwargs": {"squash_output": True}}),
        (A2C, GROUPS, {"norm_obs_keys": ["pose"]}, {}),
        (SAC, {"observation": "goal_dict", "action": "effort"}, {}, {}),
        (SAC, {"action": "position"}, None, {"use_sde": True, "policy_kwargs": {"clip_mean": 0.7}}),
        (TQC, {}, {}, {}),
        (TQC, {}, {}, {"use_sde": True}),
        (TD3, {}, {"norm_obs": False}, {}),
        (DQN, {"action": "discrete", "action_levels": 2}, {}, {}),
    ],
)
def test_export_gives_sb3s_actions(kind, options, normalize, keywords, tmp_path):
    venv = make_vec_env(ARM, 64, 0, **options)
    venv = venv if normalize is None else VecNormalize(venv, **normalize)
    model = untrained(kind, venv, **keywords)
    for parameter in model.policy.parameters():  # so that actions vary, and some are clipped
        torch.nn.init.normal_(parameter, std=0.3 if kind in (PPO, A2C) else 0.1)
    venv.reset()
    seen = venv.step(np.array([venv.action_space.sample() for _ in range(64)]))[0]
    raw = seen if normalize is None else venv.get_original_obs()
    expected = model.predict(seen, deterministic=True)[0]
    assert len(np.unique(expected)) > 1

    export_policy(model, tmp_path / "policy.npz")
    env = gym.make(ARM, **options)
    policy = make_controller("ppo", env, policy=tmp_path / "policy.npz")
    assert (policy(raw).shape, policy(raw).dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(policy(raw), expected, rtol=1e-4, atol=1e-4)
    first = policy({key: rows[0] for key, rows in raw.items()} if isinstance(raw, dict) else raw[0].tolist())
    np.testing.assert_allclose(first, expected[0], rtol=1e-4, atol=1e-4)
    assert env.action_space.contains(first)


def test_export_takes_a_single_env_and_replaces_nothing(tmp_path):
    model, path = PPO("MlpPolicy", gym.make(CART), seed=0), tmp_path / "policy.npz"
    export_policy(model, path)
    content = path.read_bytes()
    with pytest.raises(FileExistsError):
        export_policy(PPO("MlpPolicy", gym.make(CART), seed=1), path)
    assert path.read_bytes() == content


def diverged():
    model = untrained(PPO, make_vec_env(CART))
    torch.nn.init.constant_(model.policy.action_net.bias, np.nan)
    return model


def detached():
    file = io.BytesIO()
    untrained(PPO, make_vec_env(CART)).save(file)
    return PPO.load(file)


def activated(activation):
    return untrained(PPO, make_vec_env(CART), policy_kwargs={"activation_fn": activation})


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (diverged, "not finite"),
        (detached, "has no env"),
        (lambda: RecurrentPPO("MlpLstmPolicy", make_vec_env(CART)), "RecurrentActorCriticPolicy cannot be exported"),
        (lambda: untrained(PPO, VecFrameStack(make_vec_env(CART), 2)), "wrapper changes"),
        (lambda: untrained(PPO, gym.make("Pendulum-v1")), "lagrange_envs env"),
        (lambda: untrained(PPO, make_vec_env(CART, observation="pixels", render_size=(16, 16)), n_steps=64), "pixels"),
        (lambda: activated(torch.nn.Softplus), "Unknown layer 'Softplus'"),
        (lambda: activated(lambda: torch.nn.LeakyReLU(0.2)), "default settings"),
    ],
)
def test_export_refuses_what_it_would_get_wrong(build, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        export_policy(build(), tmp_path / "policy.npz")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("variant", ["nominal", "randomized"])
@pytest.mark.parametrize(("id", "task"), list(zip(BUILT_IN, ("swingup", "reach", "dig"), strict=True)))
def test_shipped_policy_solves_what_its_recipe_trains_on(id, task, variant):
    recipe = load_recipe(f"ppo-{task}-randomized" if variant == "randomized" else f"ppo-{task}", {})
    env = gym.make_vec(id, 200, **recipe.env_kwargs)
    policy, (observations, _) = make_controller("ppo", env, policy=variant), env.reset(seed=0)
    failed = np.zeros(200, bool)
    for _ in range(round(env.options.duration / env.dt)):
        observations, _, terminated, _, info = env.step(policy(observations))
        failed |= terminated
    assert np.mean(info["is_success"] & ~failed) >= 0.95


def test_shipped_policy_serves_evaluate_under_disturbances():
    mild = {"params": {"pole_mass": 0.11}, "sensor_noise": {"pole_angle": 0.002}, "action_delay": 1}
    push = {"force": 0.01, "duration": 0.1, "rate": 1.0}
    report = evaluate(CART, "ppo", 10, progress=False, push=push, action_noise=0.01, **mild)
    assert report.summary["solved"].value >= 0.8


def test_shipped_policies_are_small_and_run_without_torch():
    assert [path.stat().st_size < 50_000 for path in SHIPPED.glob("*.npz")] == [True] * 6
    code = (
        "import sys, gymnasium, lagrange_envs.control as control;"
        "env = gymnasium.make('CartPendulum-v0'); control.make_controller('ppo', env)([0, -1, 0, 0, 0]);"
        "assert not {'torch', 'stable_baselines3'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("id", "options", "keywords", "message"),
    [
        (CART, {"task": "balance"}, {}, "No policy ships for 'balance'"),
        (CART, {"task": "balance"}, {"policy": SWINGUP}, "task 'swingup'"),
        (ARM, {}, {"policy": str(SWINGUP)}, "system 'cart_pendulum'"),
        (CART, {"dt": 0.01}, {}, "dt 0.02"),
        (CART, {"action": "effort"}, {}, "action 'normalized'"),
        (CART, {"observation": "pixels"}, {}, "observation_names"),
        (CART, {"observation": ["cart_position", "pole_sin", "pole_cos", "true_state"]}, {}, "observation_names"),
        (CART, {}, {"policy": "randomised"}, "Did you mean 'randomized'"),
        (CART, {}, {"policy": None}, "Unknown shipped policy"),
        (CART, {}, {"policy": "absent.npz"}, "Cannot read the policy absent.npz"),
    ],
)
def test_policy_refuses_an_env_that_means_something_else(id, options, keywords, message):
    with pytest.raises(ValueError, match=message):
        make_controller("ppo", gym.make_vec(id, 2, **options), **keywords)


def test_policy_refuses_a_wrapper_that_changes_actions():
    with pytest.raises(ValueError, match="wrapper"):
        make_controller("ppo", gym.wrappers.RescaleAction(gym.make(CART), np.float32(0), np.float32(1)))


@pytest.mark.parametrize("observation", [np.zeros(4), 1.0, [0, 1, 0, 0, np.nan], {"x": 1}, (np.zeros(5), {})])
def test_policy_refuses_a_bad_observation(observation):
    with pytest.raises(ValueError, match="The observation must"):
        make_controller("ppo", gym.make(CART))(observation)


def header_with(**changes):
    return np.bytes_(json.dumps(json.loads(np.load(SWINGUP)[HEADER].item()) | changes))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda arrays: arrays | {HEADER: header_with(format=2)}, "has format 2"),
        (lambda arrays: arrays | {HEADER: header_with(layers=["Linear"])}, "do not lead"),
        (lambda arrays: arrays | {HEADER: header_with(interface={})}, "damaged"),
        (lambda arrays: arrays | {"weight_0": arrays["weight_0"].T}, "do not lead"),
        (lambda arrays: arrays | {"mean": arrays["mean"] * np.nan}, "not finite"),
        (lambda arrays: arrays | {"mean": arrays["mean"].astype(object)}, "allow_pickle"),
        (lambda arrays: {"weights": arrays["weight_0"]}, "not an exported policy"),
    ],
)
def test_foreign_file_is_refused(change, message, tmp_path):
    np.savez(tmp_path / "policy.npz", **change(dict(np.load(SWINGUP))))
    with pytest.raises(ValueError, match=message):
        make_controller("ppo", gym.make(CART), policy=tmp_path / "policy.npz")


def test_damaged_file_is_refused_or_unharmed(rng, tmp_path):
    content, path, env = SWINGUP.read_bytes(), tmp_path / "policy.npz", gym.make(CART)
    observations = rng.normal(size=(20, 5))
    expected, refused = make_controller("ppo", env)(observations), 0
    # Most of the archive's structure is at its two ends.
    for place in [*rng.integers(len(content), size=50), *rng.integers(-800, 200, size=150)]:
        flipped = bytearray(content)
        flipped[place] ^= 1 << rng.integers(8)
        for damaged in (content[:place], flipped):
            path.write_bytes(damaged)
            try:
                np.testing.assert_array_equal(make_controller("ppo", env, policy=path)(observations), expected)
            except ValueError as error:
                assert str(path) in str(error)
                refused += 1
    assert refused > 250
