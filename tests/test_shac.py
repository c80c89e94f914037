"""The learner that differentiates through the env, the policies that it made, and the dm_control example."""

import csv
import json

import dm_cartpole_env  # noqa: F401
import gymnasium as gym
import jax
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ARM, BUILT_IN, CART, MINI
from test_training import interrupt_at

from lagrange_envs import evaluate, scenarios
from lagrange_envs.control import make_controller
from lagrange_envs.control.policy import SHIPPED
from lagrange_envs.evaluation import Report
from lagrange_envs.leaderboard.events import SYSTEMS, find_events
from lagrange_envs.registry import find_system
from training.__main__ import main
from training.recipe import load_recipe, recipe_names
from training.run import Run

EVENTS = find_events(SYSTEMS)
SMALL = {"n_timesteps": 8192, "eval_freq": 2048, "eval_episodes": 3, "horizon": 16}


def test_a_run_solves_the_swing_up_and_leaves_its_results(tmp_path):
    run = tmp_path / "run"
    assert main(["shac-swingup", "--set=stop_at=0.99", "--option=render_size=[96, 64]", f"--out={run}"]) == 0
    report = Report.load(run / "report.json")
    assert report.summary["solved"].value >= 0.97
    assert evaluate(CART, run / "policy.npz").episodes == report.episodes
    with open(run / "progress.csv") as file:
        *earlier, last = (float(row["solved"]) for row in csv.DictReader(file))
    assert max(earlier) < 0.99 <= last
    assert (run / "animation.gif").exists() and (run / "learning_curve.png").exists()
    assert json.loads((run / "config.json").read_text())["hyperparameters"]["limit_penalty"] == 10


def test_a_run_with_a_critic_resumes_with_all_that_it_had_and_exports_what_it_trained(tmp_path, monkeypatch):
    changes = SMALL | {"critic_arch": [16], "env_kwargs": {"action": "effort"}}
    run = Run.start(load_recipe("shac-swingup", changes), tmp_path / "run")
    interrupt_at(monkeypatch, 4096)
    with pytest.raises(KeyboardInterrupt):
        run.train()
    resumed = Run.resume(tmp_path / "run")
    jax.tree.map(np.testing.assert_array_equal, resumed.agent._learner, run.agent._learner)
    assert np.abs(run.agent._learner.critic[-1][1]).max() > 0
    resumed.train()
    assert [score.steps for score in resumed.folder.history()] == [0, 2048, 4096, 6144, 8192]
    observations = gym.make_vec(CART, 9, start={"pole_angle": (-3, 3)}).reset(seed=0)[0]
    trained = resumed.agent._shac.act(resumed.agent._learner, observations)
    assert_allclose(resumed.agent.actions(observations), trained, atol=1e-4)
    assert np.abs(trained).max() > 1

    (tmp_path / "run/checkpoints/8192/learner.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(ValueError, match="damaged"):
        Run.resume(tmp_path / "run")


def test_imitating_ilqr_balances_before_any_gradient_step(tmp_path):
    changes = SMALL | {"imitation_steps": 3000, "env_kwargs": {"task": "balance"}, "train_kwargs": {}}
    run = Run.start(load_recipe("shac-swingup", changes | {"stop_at": 1}), tmp_path / "run")
    run.train()
    assert [(score.steps, score.solved) for score in run.history] == [(0, 1)]


@pytest.mark.parametrize("event", EVENTS)
def test_each_task_and_scenario_has_a_recipe_and_a_policy_that_solves_it(event):
    id, options = EVENTS[event]
    recipe = load_recipe(f"best-{event.replace(' ', '-')}", {})
    default = {"task": next(iter(find_system(id).tasks))}
    assert (recipe.env, default | recipe.env_kwargs) == (id, default | options)
    least = 0.99 if options == default else 0.9
    assert evaluate(id, "policy", timed=1, **options).summary["solved"].value >= least


@pytest.mark.parametrize(("id", "allowed", "episodes"), [(CART, 1.05, 10), (ARM, 1.1, 30), (BUILT_IN[2], 1.1, 4)])
def test_the_default_tasks_policies_cost_little_more_than_ilqr(id, allowed, episodes):
    policy, planner = (evaluate(id, name, episodes, timed=1).summary["cost"].value for name in ("policy", "ilqr"))
    assert policy < allowed * planner


def test_the_policy_is_chosen_by_what_the_env_shows():
    observation = gym.make(MINI, scenario="realistic").reset(seed=0)[0]
    named, spelt = gym.make(MINI, scenario="realistic"), gym.make(MINI, **scenarios(MINI)["realistic"])
    assert_allclose(*(make_controller("policy", env)(observation) for env in (named, spelt)))
    with pytest.raises(ValueError, match="No policy ships"):
        make_controller("policy", gym.make("DMCartpole-v0"))
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*.npz")) < 2**20


@pytest.mark.parametrize("name", [name for name in recipe_names() if name.startswith("shac")])
def test_the_recipes_load(name):
    assert load_recipe(name, {}).algo == "shac"


@pytest.mark.parametrize(("push", "tolerance"), [(0.0, 1e-3), (0.8, 0.03)])
def test_the_rebuilt_cart_pole_moves_as_mujoco_moves_that_shape(push, tolerance):
    """The capsule's inertia is MuJoCo's own, so this checks the published figure too. A push ends at the stop."""
    model = mujoco.MjModel.from_xml_string("""
        <mujoco><option timestep="0.01" integrator="RK4"><flag contact="disable"/></option><worldbody>
          <body><joint name="x" type="slide" axis="1 0 0" damping="5e-4" range="-1.8 1.8" solreflimit=".08 1"/>
            <geom size="0.1" mass="1"/>
            <body><joint axis="0 1 0" damping="2e-6"/>
              <geom type="capsule" fromto="0 0 0 0 0 1" size="0.045" mass="0.1"/>
          </body></body>
        </worldbody><actuator><motor joint="x" gear="10"/></actuator></mujoco>""")
    data, env = mujoco.MjData(model), gym.make("DMCartpole-v0", dt=0.01).unwrapped
    env.reset(seed=0)
    data.qpos[:], data.qvel[:] = np.split(env.state, 2)
    for action in np.full(120, push) if push else 0.6 * np.cos(0.04 * np.arange(300)):
        data.ctrl[0], reward = action, env.step([action])[1]
        mujoco.mj_step(model, data)
    (x, angle), spin = data.qpos, data.qvel[1]
    assert_allclose(env.state[:2], data.qpos, atol=tolerance)
    assert (x > 1.8) == bool(push)
    factors = [1 + np.cos(angle), 1 + 0.1 ** ((x / 2) ** 2), 1 + 0.1 ** ((spin / 5) ** 2), 1 - action**2 / 5]
    assert reward == pytest.approx(np.prod(factors) / 8, abs=tolerance)
