"""Files that a release wrote still open. Those in stored/ are never regenerated."""

import json
import math
import pickle
import runpy
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import VecNormalize
from stored import format_1_equations
from support import ARM, CART, make

import lagrange_envs
from lagrange_envs.control import make_controller
from lagrange_envs.envs.single import LagrangeEnv
from lagrange_envs.evaluation import Report
from lagrange_envs.sb3 import export_policy, make_vec_env
from lagrange_envs.systems.cart_pendulum.tasks import SwingUp
from training.__main__ import main as train
from training.folder import RunFolder

STORED = Path(__file__).with_name("stored")


def test_equations():
    old, new = LagrangeEnv(lagrange_envs.System(format_1_equations, {"swingup": SwingUp})), make(CART)
    old.reset(seed=0), new.reset(seed=0)
    np.testing.assert_allclose(old.step([0.5])[0], new.step([0.5])[0])


def test_snapshot():
    snapshot, observations = pickle.loads((STORED / "snapshot_1.pickle").read_bytes())
    env = make(ARM, task="track", action_delay=2)
    env.restore(snapshot)
    np.testing.assert_allclose([env.step([0, 0, 0])[0] for _ in observations], observations, atol=1e-6)


def test_policy():
    options = {"policy": STORED / "policy_1.npz"}
    assert lagrange_envs.evaluate(CART, "ppo", episodes=3, controller_options=options).summary["solved"].value == 1


def test_report():
    report = Report.load(STORED / "report_1.json")
    assert (report.controller, len(report.episodes), report.trajectories[1].states.shape) == ("lqr", 2, (6, 4))
    assert "seeds 0 to 1" in str(report)


@pytest.mark.parametrize("index", range(3))
def test_batch_snapshot_with_noise_delay_and_randomize(index):
    case = pickle.loads((STORED / "batch_snapshots_1.pickle").read_bytes())[index]
    envs = gym.make_vec(case["id"], 5, **case["options"])
    envs.restore(case["snapshot"])
    results = [np.column_stack(envs.step(action)[:4]) for action in case["actions"]]
    np.testing.assert_allclose(results, case["results"], rtol=1e-5, atol=1e-5)


def test_policy_that_observes_params():
    case = json.loads((STORED / "params_policy_1.json").read_text())
    envs = gym.make_vec(CART, 4, **case["options"])
    policy = make_controller("ppo", envs, policy=STORED / "params_policy_1.npz")
    np.testing.assert_allclose(policy(envs.reset(seed=0)[0]), case["actions"], atol=1e-5)


@pytest.mark.parametrize("name", ["ppo_run_1", "her_run_1"])
def test_interrupted_run_resumes_to_its_end(name, tmp_path):
    run = shutil.copytree(STORED / name, tmp_path / name)
    assert train(["--resume", str(run)]) == 0
    steps = [line.split(",")[0] for line in (run / "progress.csv").read_text().splitlines()]
    assert steps == ["steps", "0", "128", "256"]
    assert len(Report.load(run / "report.json").episodes) == 3 and (run / "policy.npz").exists()


@pytest.mark.parametrize(("name", "kind"), [("ppo_run_1", PPO), ("her_run_1", SAC)])
def test_checkpoint_evaluates_and_exports(name, kind, tmp_path):
    checkpoint, options = STORED / name / "checkpoints/128", RunFolder(STORED / name).recipe().env_kwargs
    venv = VecNormalize.load(checkpoint / "vecnormalize.pkl", make_vec_env(ARM, 4, **options))
    export_policy(kind.load(checkpoint / "model.zip", venv), tmp_path / "policy.npz")
    exported = lagrange_envs.evaluate(ARM, "ppo", 3, controller_options={"policy": tmp_path / "policy.npz"}, **options)
    report = lagrange_envs.evaluate(ARM, checkpoint / "model.zip")
    assert report.controller == kind.__name__
    assert report.summary["cost"] == pytest.approx(exported.summary["cost"], rel=1e-4)


@pytest.mark.filterwarnings("ignore:The last trajectory in the replay buffer")
def test_the_upgrade_step_for_a_users_own_model_statistics_and_buffer():
    checkpoint = STORED / "her_run_1/checkpoints/128"
    env = make_vec_env(ARM, 4, observation="goal_dict", reward="sparse", duration=0.2)
    venv = VecNormalize.load(checkpoint / "vecnormalize.pkl", env)
    venv.observation_space = env.observation_space
    with pytest.raises(ValueError, match="Observation spaces do not match"):
        SAC.load(checkpoint / "model.zip", venv)
    model = SAC.load(checkpoint / "model.zip", venv, custom_objects={"observation_space": venv.observation_space})
    model.load_replay_buffer(checkpoint / "replay_buffer.pkl")
    assert model.learn(16, reset_num_timesteps=False).replay_buffer.size() * 4 == 144


def with_recipe(tmp_path, change):
    """The stored PPO run, with its config.json as release 0.1.0 would have written it for another recipe."""
    run = shutil.copytree(STORED / "ppo_run_1", tmp_path / "run")
    config = json.loads((run / "config.json").read_text())
    (run / "config.json").write_text(json.dumps(config | {"recipe": change(config["recipe"])}))
    return run


def test_run_without_statistics_and_with_an_endless_duration_resumes(tmp_path):
    endless = {"duration": math.inf, "max_episode_steps": 10, "render_size": [48, 32]}
    run = with_recipe(tmp_path, lambda recipe: recipe | {"normalize": False, "env_kwargs": endless})
    assert '"duration": Infinity' in (run / "config.json").read_text()
    assert train(["--resume", str(run)]) == 0 and (run / "policy.npz").exists()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"algo": "td3"}, {"noise_type": "normal", "noise_std": 0}),
        ({"algo": "a2c", "policy_kwargs": {"optimizer_kwargs": {"fused": True}}}, {"policy_kwargs": {}}),
        ({"algo": "ppo", "policy_kwargs": {"net_arch": {"qf": [8]}}}, {"policy_kwargs": {"net_arch": {}}}),
    ],
)
def test_run_keeps_the_settings_that_it_really_began_with(keys, expected, tmp_path):
    run = with_recipe(tmp_path, lambda recipe: {"env": ARM, "n_timesteps": 256} | keys)
    assert RunFolder(run).recipe().hyperparameters == expected


@pytest.mark.parametrize("program", sorted(STORED.glob("manual_1/*.py")), ids=lambda path: path.stem)
def test_the_released_manuals_programs_run(program, tmp_path, monkeypatch):
    """They hold their own assertions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    runpy.run_path(str(program))
