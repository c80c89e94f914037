"""The `avoid` task, and the scenarios that tell controllers apart."""

import gymnasium as gym
import numpy as np
import pytest
from support import ARM, BUILT_IN, CART, EXCAVATOR, MINI, make

from lagrange_envs import evaluate, make_model, scenarios
from lagrange_envs.rendering.palette import OBSTACLE

ALONG = np.linspace(0, 1, 200)[:, None]


def gaps(envs):
    """(envs,): from the disc to the arm's links, by points along them."""
    (base, slide, wrist), drawn = envs.state.T[:3], envs.drawn
    hinge = (0.5 + slide) * np.exp(1j * base)
    points = np.vstack([ALONG * hinge, hinge + ALONG * 0.3 * np.exp(1j * (base + wrist))])
    return np.abs(points - drawn["disc_x"] - 1j * drawn["disc_y"]).min(axis=0) - drawn["disc_radius"] - 0.03


@pytest.mark.parametrize("given", [{}, {"state": [0, 0, 3, 0, 0, 0]}, {"goal": [0.1, 0.7]}])
def test_the_disc_is_in_the_direct_way_and_never_on_the_start_or_the_goal(given):
    envs = gym.make_vec(ARM, 5000, task="avoid")
    envs.reset(seed=0, options=given)
    centre, radius = envs.drawn["disc_x"] + 1j * envs.drawn["disc_y"], envs.drawn["disc_radius"]
    tip, goal = envs.model.tip_position(envs.state[:, :3]) @ [1, 1j], envs.goal @ [1, 1j]
    assert gaps(envs).min() > 0.049 and (np.abs(goal - centre) - radius).min() > 0.079
    if not given:
        assert (np.abs(tip + ALONG * (goal - tip) - centre).min(axis=0) < radius).mean() > 0.9


def test_touching_the_disc_ends_the_episode():
    envs, touches = gym.make_vec(ARM, 300, task="avoid", autoreset_mode="disabled"), 0
    envs.reset(seed=0)
    for _ in range(40):
        terminated = envs.step(np.tile([0.9, 0.5, 0.1], (300, 1)))[2]
        found, touches = gaps(envs), touches + terminated.sum()
        assert (found[terminated] < 1e-4).all() and (found[~terminated] > 0).all()
        envs.reset(options={"reset_mask": terminated})
    assert touches > 100


def test_the_disc_is_in_the_picture():
    env = make(ARM, task="avoid", observation="pixels", render_size=(276, 276))  # a pixel is a centimetre
    frame = env.reset(seed=0)[0]
    rows, columns = np.nonzero((frame == OBSTACLE).all(axis=-1))
    found = (columns.mean() - 137.5) / 100, (137.5 - rows.mean()) / 100, np.sqrt(len(rows) / np.pi) / 100
    assert found == pytest.approx(tuple(env.drawn.values()), abs=0.012)


def test_a_planner_gets_round_the_disc_that_computed_torque_runs_into():
    solved = [evaluate(ARM, name, 20, task="avoid").summary["solved"].value for name in ("computed_torque", "ilqr")]
    assert solved[0] < 0.2 and solved[1] >= 0.9


@pytest.mark.parametrize("id", [*BUILT_IN, MINI])
def test_realistic_has_every_difficulty(id):
    options, model = scenarios(id)["realistic"], make_model(id)
    for name, value in model.params.items():
        if name.endswith("_mass") and value:
            assert options["randomize"][name] == pytest.approx((0.8 * value, 1.2 * value))
    frictions = [high for name, (_, high) in options["randomize"].items() if name.endswith("_friction")]
    assert frictions == pytest.approx(0.03 * make_model(EXCAVATOR if id == MINI else id).effort_limits)
    assert list(options["sensor_noise"].values()) == [0.002] * model.sizes[0] + [0.02] * model.sizes[0]
    env = make(id, scenario="realistic")
    assert env.options.action_delay == (1, 2) and 0 < env.options.push["at"][0] < env.options.duration / 2
    assert env.observation_names[0].endswith("[-2]") and env.observation_names[-1].startswith("previous_action")


@pytest.mark.parametrize(
    ("id", "scenario"), [(CART, "short_rail"), (CART, "long_delay"), (ARM, "heavy_payload"), (EXCAVATOR, "hard_soil")]
)
def test_a_hard_scenario_defeats_the_classical_controller_but_can_be_solved(id, scenario):
    def solved(name, **keywords):
        report = evaluate(
            id, name, 4 if id == EXCAVATOR else 10, timed=1, controller_options=keywords, scenario=scenario
        )
        return report.summary["solved"].value

    assert solved("energy" if id == CART else "computed_torque") <= 0.5 and solved("ilqr", model="true") >= 0.9


@pytest.mark.parametrize("seed", [5215, 5355])
def test_ilqr_leaves_a_pose_that_is_just_short_of_the_goal(seed):
    assert evaluate(EXCAVATOR, "ilqr", 1, seed, task="reach", duration=5).episodes[0]["solved"]
