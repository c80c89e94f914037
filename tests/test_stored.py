"""Files that a release wrote still open. Those in stored/ are never regenerated."""

import pickle
from pathlib import Path

import numpy as np
from stored import format_1_equations
from support import ARM, CART, make

import lagrange_envs
from lagrange_envs.envs.single import LagrangeEnv
from lagrange_envs.evaluation import Report
from lagrange_envs.systems.cart_pendulum.tasks import SwingUp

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
