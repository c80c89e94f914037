"""Files that a release wrote still open. Those in stored/ are never regenerated."""

import json
import pickle
import runpy
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from stored import format_1_equations
from support import ARM, CART, make

import lagrange_envs
from lagrange_envs.control import make_controller
from lagrange_envs.envs.single import LagrangeEnv
from lagrange_envs.evaluation import Report
from lagrange_envs.systems.cart_pendulum.tasks import SwingUp
from training.__main__ import main as train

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


@pytest.mark.parametrize("program", sorted(STORED.glob("manual_1/*.py")), ids=lambda path: path.stem)
def test_the_released_manuals_programs_run(program, tmp_path, monkeypatch):
    """They hold their own assertions."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    runpy.run_path(str(program))
