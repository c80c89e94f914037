"""Draws, starts, drawn delays, timed pushes, histories, references, scenarios, and tasks and rewards by name."""

import copy
import json
import math
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from numba.core import event
from numpy.testing import assert_allclose
from scipy import stats
from scipy.interpolate import make_interp_spline
from support import ARM, CART, assert_same, make, random_actions

import lagrange_envs
from lagrange_envs.errors import NoEpisodeYet
from lagrange_envs.sb3 import make_vec_env
from lagrange_envs.systems.cart_pendulum.tasks import Balance, SwingUp

TIMES = [0.1, 0.25, 0.3, 0.62, 0.9]
REFERENCE = {"times": TIMES, "points": [[0.9, 0.1], [0.8, 0.3], [0.75, 0.3], [0.5, 0.6], [0.6, 0.9]]}


class Park(Balance):
    """Balance at a place that is drawn within a metre of the start."""

    drawn_names = ("place",)

    def draw(self, first, random):
        return [first.q[0] + random.uniform(-1, 1)]

    def residuals(self, now):
        return {**super().residuals(now), "position": [now.q[0] - now.drawn["place"]]}


def rightwards(state, effort, goal):
    return state[:, 0]


def started(id, count, **options):
    envs = gym.make_vec(id, count, **options)
    envs.reset(seed=0)
    return envs


def idle(envs):
    return np.zeros(envs.action_space.shape)


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        ((0.2, 0.7), stats.uniform(0.2, 0.5)),
        ({"log_uniform": (0.001, 2)}, stats.loguniform(0.001, 2)),
        ({"normal": (1, 0.3)}, stats.truncnorm(-3, 3, 1, 0.3)),
    ],
)
def test_draws_follow_their_laws_and_are_independent(draw, law):
    envs = started(CART, 50_000, randomize={"pole_mass": draw}, start={"cart_position": draw, "pole_velocity": draw})
    columns = [envs.model.params["pole_mass"], envs.state[:, 0], envs.state[:, 3]]
    for column in columns:
        assert stats.kstest(column, law.cdf).pvalue > 1e-3
        assert law.support()[0] <= column.min() and column.max() <= law.support()[1]
    assert np.abs(np.corrcoef(columns) - np.eye(3)).max() < 0.02
    assert_same(envs.state[:, 1:3], started(CART, 50_000).state[:, 1:3])


def test_choices_and_numbers_are_exact_in_both_precisions():
    options = {"randomize": {"pole_mass": {"choice": [0.1, 0.3, 0.3, 7]}, "gravity": 3.7}, "start": {"pole_angle": 1}}
    envs = started(CART, 4000, **options)
    values, counts = np.unique(envs.model.params["pole_mass"], return_counts=True)
    assert values.tolist() == [0.1, 0.3, 7] and stats.chisquare(counts, [1000, 2000, 1000]).pvalue > 1e-3
    assert (envs.model.params["gravity"] == 3.7).all() and (envs.state[:, 1] == 1).all()
    assert_allclose(started(CART, 4000, precision="float32", **options).model.values, envs.model.values, 1e-6)


def test_a_new_start_compiles_nothing_and_a_given_state_wins():
    envs = started(CART, 5, start={"pole_angle": 1})
    with event.install_recorder("numba:compiler_lock") as recorder:
        envs.set_options(start={"cart_position": {"choice": np.linspace(1, 2, 77)}})
        assert (envs.state[:, 1] == 1).all()
        envs.reset()
    assert not recorder.buffer
    assert (envs.state[:, 0] >= 1).all() and (envs.state[:, 1] > 2).all()
    envs.reset(options={"state": [0, 1, 2, 3]})
    assert (envs.state == [0, 1, 2, 3]).all()


@pytest.mark.parametrize("ends", [(0, 3), (2, 5)])
def test_each_episode_draws_its_delay_and_starts_with_no_effort(ends):
    envs = gym.make_vec(ARM, 400, action_delay=ends, extra_info=["effort"])
    actions, delays = np.array(random_actions(envs, 9), float), []
    for seed in (0, None):
        envs.reset(seed=seed)
        efforts = np.array([envs.step(action)[4]["effort"] for action in actions])
        for env, delay in enumerate(envs.action_delay):
            expected = np.vstack([np.zeros((delay, 3)), actions[: 9 - delay, env] * envs.model.effort_limits])
            assert_same(efforts[:, env], expected)
        delays.append(envs.action_delay)
        assert stats.chisquare(np.bincount(delays[-1] - ends[0], minlength=4)).pvalue > 1e-3
    assert set(delays[0]) == set(range(ends[0], ends[1] + 1)) and (delays[0] != delays[1]).mean() > 0.5


def forces_on_the_payload(envs, steps):
    """(steps, envs), as complex numbers. On a frictionless table, a heavy payload's momentum sums the pushes."""

    def velocity():
        return (envs.model.tip_jacobian(envs.state[:, :3]) @ envs.state[:, 3:, None])[..., 0] @ [1, 1j]

    velocities = [velocity()]
    for _ in range(steps):
        envs.step(idle(envs))
        velocities.append(velocity())
    return np.diff(velocities, axis=0) * 1e6 / envs.dt


def on_a_table(count, push):
    params = {"gravity": 0, "payload_mass": 1e6, "base_damping": 0, "slide_damping": 0, "wrist_damping": 0}
    return started(ARM, count, params=params, push=push, start={"slide_position": 0.25, "wrist_angle": 1})


def test_timed_pushes_come_at_their_times_in_every_episode():
    envs = on_a_table(3, {"force": 100, "duration": 0.05, "at": [0.14, 0, 0.14, 0.205, 99], "direction": 2.0})
    expected = np.zeros(16)
    expected[[0, 1, 2, 7, 8, 9, 11, 12, 13]] = [1, 1, 0.5] * 3
    for _ in range(2):
        assert_allclose(forces_on_the_payload(envs, 16).T, [100 * np.exp(2j) * expected] * 3, atol=0.1)
        envs.reset()
    forces = forces_on_the_payload(on_a_table(500, {"force": 100, "duration": 0.02, "at": [0.02]}), 2)[1]
    assert_allclose(np.abs(forces), 100, 1e-3)
    assert stats.kstest(np.angle(forces), "uniform", (-np.pi, 2 * np.pi)).pvalue > 1e-3


def test_an_episode_keeps_its_times_when_the_pushes_are_changed():
    def push(*at):
        return {"force": 100, "duration": 0.02, "at": at}

    envs = on_a_table(3, push(0, 0.08, 0.12))
    envs.step(idle(envs))
    envs.set_options(push=push(0.02, 0.04, 0.06, 0.16))
    envs.reset(options={"reset_mask": np.array([False, True, False])})
    envs.set_options(push=push(0.1))
    envs.reset(options={"reset_mask": np.array([False, False, True])})
    restored = on_a_table(3, push(7))
    restored.restore(pickle.loads(pickle.dumps(envs.snapshot())))
    for twin in (copy.deepcopy(envs), restored, envs):
        pushed = np.abs(forces_on_the_payload(twin, 12)).T > 50
        assert [np.flatnonzero(row).tolist() for row in pushed] == [[3, 5], [1, 2, 3, 8], [5]]


def test_a_history_is_what_gymnasium_stacks():
    options = {"observation": ["features", "previous_action"], "sensor_noise": {"pole_angle": 0.1}, "duration": 0.1}
    env, stacked = make(CART, history=3, **options), gym.wrappers.FrameStackObservation(make(CART, **options), 3)
    for seed in (0, None):
        assert_same(env.reset(seed=seed)[0], stacked.reset(seed=seed)[0].ravel())
        for action in random_actions(env, 5):
            assert_same(env.step(action)[0], stacked.step(action)[0].ravel())
    assert env.observation_names[::6] == ("cart_position[-2]", "cart_position[-1]", "cart_position")
    assert_same(env.observation_space.high, stacked.observation_space.high.ravel())


def test_a_history_leaves_goals_single_and_a_masked_reset_leaves_the_other_histories():
    envs = started(ARM, 3, observation="goal_dict", history=2)
    before = envs.step(envs.action_space.sample())[0]
    after = envs.reset(options={"reset_mask": np.array([True, False, False])})[0]
    assert [rows.shape[1] for rows in after.values()] == [2, 2, 16]
    assert_same(after["observation"][1:], before["observation"][1:])
    assert_same(*np.split(after["observation"][0], 2))


def test_the_goal_follows_the_reference_and_stays_at_its_ends():
    options = {"task": "track", "observation": ["goal", "goal_velocity"], "render_mode": "rgb_array"}
    envs = started(ARM, 3, reference=REFERENCE, **options)
    seen = np.array([envs.step(idle(envs))[0][2] for _ in range(60)])
    spline, times = make_interp_spline(TIMES, REFERENCE["points"]), 0.02 * np.arange(1, 61)
    assert_allclose(seen[:, :2], spline(times.clip(0.1, 0.9)), atol=1e-6)
    assert_allclose(seen[5:44, 2:], spline(times[5:44], 1), atol=1e-5)
    assert not seen[:4, 2:].any() and not seen[45:, 2:].any()
    assert_allclose(envs.goal_at([0.333, 50])[1], spline([0.333, 0.9]))
    assert_allclose(envs.goal_ahead([-0.9])[1], spline([0.3]))
    assert len(envs.render()) == 3
    assert_same(envs.reset(options={"goal": [0.25, 0.5]})[0][0], np.float32([0.25, 0.5, 0, 0]))
    with event.install_recorder("numba:compiler_lock") as recorder:
        other = started(ARM, 3, reference={"times": [0, 500], "points": [[0, 0], [500, 1000]]}, **options)
    assert not recorder.buffer
    assert_allclose(other.step(idle(other))[0][0], [0.02, 0.04, 1, 2])


@pytest.mark.parametrize("task", [Park, f"{__name__}:Park"])
def test_a_task_by_class_or_name_travels_as_json_and_in_pickles(task):
    options = {"reward": f"{__name__}:rightwards", "start": {"pole_angle": {"normal": (0, 0.01)}}, "history": 2}
    env = gym.make(CART, task=task, action_delay=(0, 2), **options)
    twins = [gym.make(EnvSpec.from_json(env.spec.to_json())), pickle.loads(pickle.dumps(env)), env]
    first, *others = ([twin.reset(seed=1), twin.step(np.ones(1))] for twin in twins)
    for other in others:
        assert_same(other, first)
    assert first[1][1] == env.unwrapped.state[0] and env.unwrapped.options.task == f"{__name__}:Park"
    assert make(CART, task=SwingUp).options.task == "swingup"


def test_a_tasks_own_draws_reach_the_observation_the_cost_and_other_libraries():
    envs = gym.make_vec(CART, 500, task=Park, start={"cart_position": 1}, extra_info=["effort", "residuals"])
    with pytest.raises(NoEpisodeYet):
        envs.task.cost(np.zeros(4), [0])
    envs.reset(seed=0)
    observation, _, _, _, info = envs.step(idle(envs))
    place = envs.drawn["place"]
    assert stats.kstest(place, "uniform", (0, 2)).pvalue > 1e-3 and envs.observation_names[-1] == "place"
    assert_allclose(observation[:, -1], place, 1e-6)
    assert_allclose(info["residuals"]["position"], (envs.state[:, 0] - place) ** 2)
    cost = sum(weight * info["residuals"][name] for name, weight in envs.task.cost_weights.items())
    assert_allclose(envs.task.cost(envs.state, info["effort"]), cost)
    assert_allclose(envs.task.using("torch").cost(envs.state, info["effort"]), cost, 1e-5)


def test_extra_info_is_in_every_step_and_reset():
    options = {"task": "balance", "duration": 0.06, "extra_info": ["is_success", "effort", "cost_terms", "residuals"]}
    env = make(CART, start={"pole_angle": 0}, **options)
    for _ in range(2):
        info = env.reset(seed=0)[1]
        assert info["is_success"] is False and not info["effort"].any()
        assert info["cost_terms"]["position"] == 0.5 * info["residuals"]["position"] == 0.5 * env.state[0] ** 2
        assert [env.step([0.1])[4]["is_success"] for _ in range(3)] == [False, False, True]
    venv = make_vec_env(CART, 2, seed=0, start={"pole_angle": 0}, **options)
    venv.reset()
    assert_same(venv.reset_infos[0], info)
    assert [venv.step(np.full((2, 1), 0.1))[3][0]["is_success"] for _ in range(4)] == [False, False, True, False]
    assert venv.reset_infos[0]["residuals"] != info["residuals"] and not venv.reset_infos[0]["effort"].any()


def test_a_scenario_is_its_options_and_keywords_beside_it_win():
    options = json.loads(json.dumps(lagrange_envs.scenarios(CART)["realistic"]))
    named, spelt = started(CART, 4, scenario="realistic"), started(CART, 4, **options)
    for action in random_actions(named, 5):
        assert_same(named.step(action), spelt.step(action))
    changed = make(CART, scenario="realistic", task="balance", push=None, sensor_noise={"pole_angle": 1}).options
    assert (changed.push, changed.sensor_noise, changed.action_delay) == (None, {"pole_angle": 1}, (1, 2))
    lagrange_envs.scenarios(CART)["realistic"]["randomize"].clear()
    assert lagrange_envs.scenarios(CART)["realistic"]["randomize"]


PUSH = {"force": 1, "duration": 1}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"randomize": {"link1_mass": {"normal": (1, 0.4)}}}, "from -0.2 to 2.2, but link1_mass must be positive"),
        ({"randomize": {"link1_mass": {"normal": (1, -0.1)}}}, "negative"),
        ({"randomize": {"link1_mass": {"log_uniform": (0, 1)}}}, "positive ends"),
        ({"randomize": {"link1_mass": {"choice": []}}}, "1 to 100,000"),
        ({"randomize": {"link1_mass": {"choice": [1, math.nan]}}}, "finite"),
        ({"randomize": {"link1_mass": {"choices": [1]}}}, "Did you mean 'choice'"),
        ({"randomize": {"link1_mass": {"choice": [1], "normal": (1, 0)}}}, "must be a number"),
        ({"randomize": {"link1_mass": True}}, "must be a number"),
        ({"start": {"base": 1}}, "base_angle"),
        ({"start": {"slide_position": (0.1, 0.6)}}, "outside its stops"),
        ({"start": {"base_angle": (1, 0)}}, "1 is above 0"),
        ({"start": {"base_velocity": {"normal": (0, 9e11)}}}, "The range of"),
        ({"action_delay": (3, 2)}, "high end"),
        ({"action_delay": (0, 101)}, "from 0 to 100"),
        ({"action_delay": (0.5, 2)}, "whole number"),
        ({"push": PUSH | {"at": [1], "rate": 1}}, "not both"),
        ({"push": PUSH | {"at": 1}}, "must list"),
        ({"push": PUSH | {"at": [-1]}}, "from 0 up"),
        ({"push": PUSH | {"at": [1], "direction": "up"}}, "radians"),
        ({"history": 0}, "history"),
        ({"history": 900}, "2,048 is the most"),
        ({"history": 2, "observation": "pixels"}, "FrameStackObservation"),
        ({"reference": REFERENCE}, "moving goal"),
        ({"task": "track", "reference": REFERENCE | {"times": TIMES[::-1]}}, "must rise"),
        ({"task": "track", "reference": REFERENCE | {"times": TIMES[1:]}}, r"not \(4,\) and \(5, 2\)"),
        ({"task": "track", "reference": REFERENCE | {"times": np.add(TIMES, 1.7e9)}}, "from the episode's start"),
        ({"task": "track", "reference": {"times": TIMES}}, "needs both"),
        ({"task": dict}, "subclass of Task"),
        ({"task": "no_such_module:Task"}, "Cannot find the task"),
        ({"reward": "math:pi"}, "must name a function"),
        ({"scenario": "realistc"}, "Did you mean 'realistic'"),
    ],
)
def test_bad_values_are_refused_at_construction(options, cause):
    with pytest.raises(ValueError, match=cause):
        gym.make(ARM, **options)
