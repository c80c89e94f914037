"""Episodes: their starts, goals, ends and verdicts."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree
from support import ARM, BUILT_IN, CART, EXCAVATOR, MINI, TASKS, make

from lagrange_envs.registry import find_system, scenarios

PINS = Path(__file__).with_name("pinned_trajectories.json")
PINNED = [(id, name) for id in (*BUILT_IN, MINI) for name in (*find_system(id).tasks, *find_system(id).scenarios)]


def pinned_run(id, name):
    """Every tenth observation and reward of two short episodes under fixed, sweeping actions."""
    env, rows = make(id, **{"task" if name in find_system(id).tasks else "scenario": name}), []
    for seed in (0, None):
        rows.append([*env.reset(seed=seed)[0].tolist(), 0.0])
        for step in range(60):
            observation, reward, *_ = env.step(np.sin(0.05 * step + np.arange(env.action_space.shape[0]) + 3.5))
            rows += [[*observation.tolist(), reward]] * (step % 10 == 9)
    return rows


@pytest.mark.parametrize(("id", "task"), PINNED)
def test_version_0_is_unchanged(id, task):
    """A change that fails this needs a new id."""
    assert_allclose(pinned_run(id, task), json.loads(PINS.read_text())["runs"][f"{id} {task}"], rtol=1e-5, atol=1e-6)


def scenario_options():
    return json.loads(json.dumps({id: scenarios(id) for id in (*BUILT_IN, MINI)}))


def test_the_scenarios_options_are_unchanged():
    """A change that fails this needs a new name."""
    assert scenario_options() == json.loads(PINS.read_text())["scenarios"]


@pytest.mark.parametrize(("duration", "dt", "steps"), [(None, 0.02, 200), (0.14, 0.02, 7), (1, 0.3, 4), (0.3, 0.1, 3)])
def test_truncation_comes_on_time_in_every_episode(duration, dt, steps):
    env = gym.make(ARM, duration=duration, dt=dt)
    for _ in range(2):
        env.reset()
        results = [env.step([0, 0, 0]) for _ in range(steps)]
        assert [result[2:4] for result in results] == [(False, False)] * (steps - 1) + [(False, True)]
        assert [list(result[4]) for result in results] == [[]] * (steps - 1) + [["is_success"]]


@pytest.mark.parametrize(
    ("task", "state", "ends"),
    [
        ("swingup", [2.39, 3, 1, 0], True),
        ("swingup", [-2.39, 3, 0, 0], False),
        ("balance", [0, -0.21, 0, 0], True),
        ("balance", [0, 0.2, 0, 0], False),
        ("balance", [0, 0.2 - 4 * np.pi, 0, 0], False),
    ],
)
def test_termination(task, state, ends):
    env = make(CART, task=task)
    env.reset(options={"state": state})
    assert env.step([0])[2:] == (ends, False, {"is_success": False} if ends else {})


@pytest.mark.parametrize(
    ("task", "missed", "solved"),
    [
        ("reach", range(150), True),
        ("reach", [150], False),
        ("track", range(110), True),
        ("track", range(111), False),
        ("track", range(190, 200), True),
    ],
)
def test_verdicts_count_the_right_steps(task, missed, solved):
    env = make(ARM, task=task, duration=4, params={"gravity": 0})
    env.reset(options={"state": [0, 0.2, 0, 0, 0, 0], "goal": [1, 0]})
    for step in range(200):
        env.set_params(link3_length=0.331 if step in missed else 0.329)
        info = env.step([0, 0, 0])[4]
    assert info == {"is_success": solved}


@pytest.mark.parametrize(("id", "task"), [pair for pair in TASKS if pair[0] in (ARM, EXCAVATOR)])
def test_goals_can_be_reached_and_held(id, task, rng):
    env = gym.make_vec(id, 300, task=task)
    env.reset(seed=0)
    model, goals = env.model, env.goal_at(np.linspace(0, 10, 21)).reshape(-1, 2)
    poses = rng.uniform(*model.joint_limits.clip(-np.pi, np.pi).T, (400_000, 3))
    soil = model.contact_forces(poses, np.broadcast_to([0, -1, 0], poses.shape))
    poses = poses[(np.abs(model.gravity_forces(poses) - soil) < 0.8 * model.effort_limits).all(axis=1)]
    assert KDTree(model.tip_position(poses)).query(goals)[0].max() < env.task.tolerance


@pytest.mark.parametrize(("id", "task"), [(ARM, "track"), (EXCAVATOR, "dig")])
def test_moving_goals_are_smooth_and_differ(id, task):
    env = gym.make_vec(id, 100, task=task)
    env.reset(seed=0)
    paths = env.goal_at(np.arange(0, 10, 0.02))
    assert np.abs(np.diff(paths, 2, axis=1)).max() / 0.02**2 < 4
    assert np.ptp(paths, axis=1).max(axis=1).min() > 0.1
    assert len(np.unique(paths[:, 250, 0])) == 100
    for _ in range(30):
        env.step(np.zeros((100, 3)))
    assert_allclose(env.goal, paths[:, 30])


def test_digging_enters_drags_inward_and_lifts_out():
    env = gym.make_vec(EXCAVATOR, 1000, params={"ground_height": -0.8})
    env.reset(seed=0)
    x, y = np.moveaxis(env.goal_at(np.linspace(0, 10, 101)), -1, 0)
    depth = -0.8 - y.min(axis=1)
    assert 0.1 <= depth.min() < 0.11 and 0.29 < depth.max() <= 0.3
    assert (np.diff(x) <= 0).all() and (y[:, [0, -1]] > -0.8).all()
    assert (env.model.tip_position(env.state[:, :3])[:, 1] > -0.8).all()


if __name__ == "__main__":  # pins a new id
    runs = {f"{id} {task}": pinned_run(id, task) for id, task in PINNED}
    stored = json.loads(PINS.read_text())["runs"] if PINS.exists() else {}
    PINS.write_text(json.dumps({"format": 1, "runs": runs | stored, "scenarios": scenario_options()}) + "\n")
