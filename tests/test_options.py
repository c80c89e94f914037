"""Each option has its documented effect."""

import math

import gymnasium as gym
import numpy as np
import pytest
from numba.core import event
from numpy.testing import assert_allclose
from scipy import stats
from support import ARM, BUILT_IN, CART, EXCAVATOR, MASS, SYSTEMS, TASKS, assert_same, defaults, make, random_actions

each_task = pytest.mark.parametrize(("id", "task"), TASKS)
each_system = pytest.mark.parametrize("id", SYSTEMS)


def idle(env):
    return np.zeros(env.action_space.shape)


def started(id, count=None, **options):
    env = gym.make_vec(id, count, **options) if count else make(id, **options)
    env.reset(seed=0)
    return env


@each_task
def test_rewards_follow_their_formulas(id, task):
    options = {
        "task": task,
        "cost_weights": {"effort": 0.7},
        "extra_info": ["effort", "cost_terms", "within_tolerance"],
    }
    kinds = ["dense", "sparse", *["quadratic"] * (id in BUILT_IN)]
    envs = {kind: started(id, 50, reward=kind, **options) for kind in kinds}
    for action in random_actions(envs["dense"], 3):
        for kind, env in envs.items():
            _, reward, terminated, _, info = env.step(0.1 * action)
            state, residuals = env.state, env.task.residuals(env.state, info["effort"], env.goal)
            terms = {name: weight * (residuals[name] ** 2).sum(-1) for name, weight in env.task.cost_weights.items()}
            assert_allclose(terms["effort"], 0.7 * ((0.1 * action) ** 2).sum(-1), rtol=1e-6)
            for name, term in terms.items():
                assert_allclose(info["cost_terms"][name], term)
            cost, height = sum(terms.values()), (1 + np.cos(state[:, 1])) / 2 if id == CART else 1
            expected = {"dense": height / np.sqrt(1 + cost), "sparse": info["within_tolerance"], "quadratic": -cost}
            assert not terminated.any()
            assert_allclose(reward, expected[kind], atol=1e-12)


@pytest.mark.parametrize("task", ["swingup", "balance"])
def test_the_charge_for_terminating_exceeds_the_cost_of_going_on(task):
    env = started(CART, 200, task=task, reward="quadratic")
    steps = [env.step(np.sign(action)) for action in random_actions(env, 50) for _ in range(8)]
    rewards, terminated = (np.array([step[index] for step in steps]) for index in (1, 2))
    first = terminated.argmax(axis=0)[terminated.any(axis=0)]
    charged = rewards[first, np.flatnonzero(terminated.any(axis=0))]
    assert len(first) > 100
    assert (charged < (499 - first) * rewards[~terminated].min()).all()


def test_a_reward_function_sees_the_true_state_and_the_applied_effort():
    def reward(state, effort, goal):
        return state[:, 0] + effort[:, 1] + goal[:, 1]

    env = started(ARM, reward=reward, sensor_noise={"base_angle": 1}, action_noise=0.5, extra_info=["effort"])
    _, value, _, _, info = env.step([0, 5, 0])
    assert value == env.state[0] + info["effort"][1] + env.goal[1]
    for wrong in (lambda *_: 1.0, lambda *_: [np.nan]):
        with pytest.raises(ValueError, match="reward function"):
            started(ARM, reward=wrong).step([0, 0, 0])


def test_features_mean_what_their_labels_say():
    names = ["base_angle", "wrist_sin", "slide_velocity", "tip", "goal_error", "goal_velocity", "time", "params"]
    env = started(
        ARM, task="track", observation={"a": names, "b": ["previous_action", "true_state", "goal_error_local"]}
    )
    observation = env.step([0.5, -7, 0.25])[0]
    state, tip = env.state, env.model.tip_position(env.state[:3])
    velocity = np.diff(env.goal_at([0.02 - 1e-6, 0.02 + 1e-6]), axis=0)[0] / 2e-6
    local = complex(*(env.goal - tip)) * np.exp(-1j * state[0])
    released = [value for name, value in env.model.params.items() if not name.endswith("friction")]
    first = [state[0], np.sin(state[2]), state[4], *tip, *(env.goal - tip), *velocity, 0.02, *released]
    assert_allclose(observation["a"], first, atol=1e-6)
    assert_allclose(observation["b"], [0.5, -1, 0.25, *state, local.real, local.imag], atol=1e-6)
    assert env.observation_names["a"][3:5] == ("tip_x", "tip_y")


def test_state_observations_are_not_wrapped():
    assert_same(make(CART, observation="state").reset(options={"state": [1, -40, 2, 3]})[0], np.float32([1, -40, 2, 3]))


@pytest.mark.parametrize("id", [ARM, EXCAVATOR])
@pytest.mark.parametrize("reward", ["dense", "sparse", "quadratic"])
def test_goal_mode_rewards_depend_on_the_returned_goals_alone(id, reward):
    env = started(id, 200, task="reach", observation="goal_dict", reward=reward, action_noise=0.1)
    before, goals = env.state, env.model.tip_position(env.state[:, :3]) + np.linspace(0, 0.1, 200)[:, None]
    hidden = [env.reset(options={"state": before, "goal": goal})[0]["observation"] for goal in (-goals, goals)]
    observation, rewards, *_ = env.step(idle(env))
    assert_same(*hidden)
    assert len(set(rewards)) > 1
    assert_allclose(env.compute_reward(observation["achieved_goal"], observation["desired_goal"], None), rewards, 1e-14)
    assert not hasattr(make(id, task="reach"), "compute_reward")


def test_actions_become_the_documented_efforts():
    def effort(action, /, **options):
        return started(ARM, extra_info=["effort"], **options).step(action)[4]["effort"].tolist()

    assert effort([0.5, -2, np.inf]) == [20, -40, 3]
    assert effort([10, -100, 1], action="effort") == [10, -40, 1]
    assert [effort(index, action="discrete") for index in (0, 5, 13)] == [[-40, -40, -3], [-40, 0, 3], [0, 0, 0]]
    assert effort(124 - 25, action="discrete", action_levels=5) == [20, 40, 3]


@pytest.mark.parametrize("id", BUILT_IN)
@pytest.mark.parametrize("dt", [0.002, 0.02, 0.07, 1.0])
def test_the_position_servo_settles_within_the_effort_limits(id, dt):
    params = {"bucket_width": 0} if id == EXCAVATOR else {}
    env = started(id, 30, action="position", dt=dt, duration=math.inf, params=params, extra_info=["effort"])
    centre = (env.single_action_space.low + env.single_action_space.high) / 2
    target = centre + 0.8 * (random_actions(env, 1)[0] - centre)
    for _ in range(round(6 / dt)):
        _, _, terminated, _, info = env.step(target)
        assert not terminated.any()
        assert (np.abs(info["effort"]) <= env.model.effort_limits * (1 + 1e-12)).all()
    error = env.state[:, : target.shape[1]] - target
    assert np.abs(np.angle(np.exp(1j * error))).max() < 2e-3


@pytest.mark.parametrize("id", BUILT_IN)
@pytest.mark.parametrize("dt", [0.002, 0.02, 0.5])
def test_the_velocity_servo_holds_its_target(id, dt):
    env = make(id, action="velocity", dt=dt)
    middle = env.model.joint_limits.clip(-1, 1).mean(axis=1)
    env.reset(seed=0, options={"state": [*middle, *0 * middle]} if id != CART else None)
    target = 0.2 * env.action_space.high
    for _ in range(round(0.5 / dt)):
        env.step(target)
    assert_allclose(env.state[len(middle) :][: len(target)], target, rtol=0.02)


@each_system
@pytest.mark.parametrize("delay", [1, 4])
def test_actions_arrive_after_the_delay_and_not_in_the_next_episode(id, delay):
    env = make(id, action_delay=delay, extra_info=["effort"])
    actions = np.array(random_actions(env, 8), float)
    for _ in range(2):
        env.reset()
        efforts = np.array([env.step(action)[4]["effort"] for action in actions])
        assert not efforts[:delay].any()
        assert_same(efforts[delay:], actions[:-delay] * env.model.effort_limits)


@each_system
def test_noise_is_normal_independent_and_leaves_the_starts_alone(id):
    names = make(id).model.state_names
    noise = {names[0]: 0.1, names[1]: 0.3, names[-1]: 2.0}
    env = started(id, 5000, observation="state", sensor_noise=noise, action_noise=0.2, extra_info=["effort"])
    assert_same(env.state, started(id, 5000).state)
    draws = []
    for _ in range(2):
        observation, _, _, _, info = env.step(idle(env))
        errors = observation[:, : len(names)] - env.state
        draws += [errors[:, names.index(name)] / deviation for name, deviation in noise.items()]
        draws += list((info["effort"] / env.model.effort_limits / 0.2).T)
        assert np.abs(errors[:, 2]).max() < 1e-6
    assert min(stats.kstest(column, "norm").pvalue for column in draws) > 1e-4
    assert np.abs(np.corrcoef(draws) - np.eye(len(draws))).max() < 0.06


@each_system
def test_randomize_draws_uniformly_at_every_reset_and_wins_over_params(id):
    name, mass = MASS[id], defaults(id)[MASS[id]]
    env = started(id, 2000, randomize={name: (mass, 2 * mass)}, params={name: 9 * mass, "gravity": 5}, duration=0.02)
    first = env.model.params[name]
    env.step(idle(env))
    assert_same(env.model.params[name], first)
    env.step(idle(env))
    for drawn in (first, env.model.params[name]):
        assert stats.kstest(drawn, "uniform", (mass, mass)).pvalue > 1e-3
    assert abs(np.corrcoef(first, env.model.params[name])[0, 1]) < 0.1
    assert (env.model.params["gravity"] == 5).all()
    state = env.state
    env.step(idle(env))
    assert_same(env.state, env.model.step(state, idle(env)))


@pytest.mark.parametrize("duration", [0.005, 0.05])
def test_pushes_have_their_force_duration_and_rate(duration):
    # On a frictionless table with a heavy payload, the payload's momentum is the sum of the pushes.
    params = {"gravity": 0, "payload_mass": 1e6, "base_damping": 0, "slide_damping": 0, "wrist_damping": 0}
    env = gym.make_vec(ARM, 2000, params=params, push={"force": 100, "duration": duration, "rate": 0.25})
    env.reset(seed=0, options={"state": [0.3, 0.25, 1, 0, 0, 0]})
    velocities = [np.zeros(2000)]
    for _ in range(100):
        env.step(idle(env))
        velocities.append((env.model.tip_jacobian(env.state[:, :3]) @ env.state[:, 3:, None])[..., 0] @ [1, 1j])
    forces = np.diff(velocities, axis=0) * 1e6 / 0.02
    assert np.abs(forces).max() == pytest.approx(100 * min(1, duration / 0.02), rel=0.01)
    assert np.abs(forces).mean() == pytest.approx(100 * duration * 0.25, rel=0.1)
    assert abs(forces.mean()) < 0.1 * np.abs(forces).mean()


def test_set_options_waits_for_each_envs_next_reset():
    changes = {"randomize": {"pole_mass": (1, 2)}, "sensor_noise": {"pole_angle": 1}, "action_noise": 0.3}
    changes |= {"push": {"force": 1, "duration": 1, "rate": 20}, "cost_weights": {"effort": 9}}
    env, old, new = started(CART, 6), started(CART, 6), started(CART, 6, **changes)
    env.set_options(**changes)
    mask = np.arange(6) % 2 == 0
    for twin in (env, old, new):
        twin.reset(options={"reset_mask": mask})
    for action in random_actions(env, 10):
        results = [np.c_[twin.step(action)[:2]] for twin in (env, old, new)]
        assert_same(results[0], np.where(mask[:, None], results[2], results[1]))
    env.set_options(**dict.fromkeys(changes))
    assert_same([env.reset(seed=3), env.step(action)], [old.reset(seed=3), old.step(action)])


def test_new_numbers_compile_nothing():
    structure = {"action": "velocity", "observation": ["tip"], "reward": "sparse"}
    env = started(ARM, 5, action_delay=1, action_noise=0.1, **structure)
    with event.install_recorder("numba:compiler_lock") as recorder:
        env.set_params(payload_mass=np.arange(5))
        env.set_options(randomize={"gravity": (1, 2)}, sensor_noise={"base_angle": 0.3}, cost_weights={"distance": 1})
        env.set_options(push={"force": 1, "duration": 1, "rate": 1}, action_noise=0)
        env.reset(), env.step(idle(env)), env.reset(options={"reset_mask": np.arange(5) < 2, "goal": [0, 1]})
        other = started(ARM, 77, action_delay=3, action_noise=0.5, dt=0.1, substeps=9, duration=1, **structure)
        other.step(idle(other))
    assert not recorder.buffer
    with event.install_recorder("numba:compiler_lock") as recorder:
        started(ARM, 5, observation=["time", "tip_y", "time"])
    assert recorder.buffer


def test_masked_reset_touches_only_its_rows():
    env = started(ARM, 9, sensor_noise={"base_angle": 0.1})
    before, state = env.step(idle(env))[0], env.state
    options = {"reset_mask": np.arange(9) < 4, "goal": [0.1, 0.2]}
    after = env.reset(seed=7, options=options)[0]
    assert list(options) == ["reset_mask", "goal"]
    assert_same([after[4:], env.state[4:], env.time], [before[4:], state[4:], np.repeat([0, 0.02], [4, 5])])
    assert (env.goal[:4] == [0.1, 0.2]).all() and (env.goal[4:] != [0.1, 0.2]).all()


def test_assigning_np_random_seeds_the_next_episode():
    env, starts = started(CART), []
    for _ in range(2):
        env.np_random = np.random.default_rng(1)
        starts += [env.reset()[0], env.reset()[0]]
    assert_same(starts[:2], starts[2:])
    assert not np.array_equal(*starts[:2])


def test_instances_share_no_metadata():
    first, second = gym.make_vec(CART, 2, autoreset_mode="SameStep", dt=0.1), gym.make_vec(CART, 2)
    assert [(env.metadata["autoreset_mode"].value, env.metadata["render_fps"]) for env in (first, second)] == [
        ("SameStep", 10),
        ("NextStep", 50),
    ]
