"""What every system and task promises, under any combination of options."""

import copy
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from hypothesis import given
from hypothesis import strategies as st
from stable_baselines3.common.env_checker import check_env as check_sb3_env
from support import CART, DOUBLE, MASS, TASKS, assert_same, defaults, make, random_actions

from lagrange_envs import make_model
from lagrange_envs.registry import find_system

each_task = pytest.mark.parametrize(("id", "task"), TASKS)


def speed_reward(state, effort, goal):
    return state[:, -1] - effort[:, 0] + (0 if goal is None else goal[:, 1])


def configurations(id, task):
    """Short episodes. Each mix of choices compiles a kernel, so a few mixes cover every value; numbers are free."""
    model, mass = make_model(id), defaults(id)[MASS[id]]
    names = model.state_names
    realism = {
        "randomize": {MASS[id]: (0.2 * mass, 2 * mass), "gravity": (5, 40)},
        "action_noise": 0.1,
        "push": {"force": model.effort_limits.min() / 5, "duration": 0.05, "rate": 10},
        "action_delay": 3,
    }
    drawn = {"action_delay": (1, 3), "start": {names[-1]: {"normal": (0, 0.1)}}, "history": 2}
    drawn["push"] = {"force": model.effort_limits.min() / 5, "duration": 0.05, "at": [0, 0.1]}
    position, velocity = ("normalized", "effort") if model.equations.INPUTS else ("position", "velocity")
    noise = {"sensor_noise": {names[0]: 0.01, names[-1]: 0.1}}
    mixes = [
        {"observation": "pixels", "action": "discrete", "reward": speed_reward, "extra_info": ["effort"], **realism},
        {
            "observation": {"policy": ["tip", "previous_action"], "critic": ["true_state", "params", "time"]},
            "action": position,
            "reward": "sparse",
            "extra_info": ["effort", "cost_terms", "params", "within_tolerance", "residuals", "is_success"],
            **realism | drawn,
            **noise,
        },
        {
            "observation": "goal_dict" if task == "reach" else "state",
            "action": velocity if task == next(iter(find_system(id).tasks)) else "effort",
            "reward": "dense" if id == DOUBLE else "quadratic",
            "precision": "float32",
            **noise,
        },
    ]
    numbers = {
        "params": st.just({MASS[id]: 1.5 * mass}),
        "dt": st.sampled_from([0.01, 0.05]),
        "substeps": st.just(24),
    }
    fixed = {"task": st.just(task), "duration": st.just(0.15), "render_size": st.just((24, 16))}
    return st.builds(dict.__or__, st.fixed_dictionaries(fixed, optional=numbers), st.sampled_from(mixes))


def play(env, actions):
    results = []
    for action in actions:
        results.append(env.step(action))
        if isinstance(env, gym.Env) and (results[-1][2] or results[-1][3]):
            results.append(env.reset())
    return results


def assert_batch_equals_singles(id, count, mode, steps, **options):
    batch = gym.make_vec(id, count, autoreset_mode=mode, **options)
    singles = SyncVectorEnv([lambda: gym.make(id, **options)] * count, autoreset_mode=mode)
    assert (batch.observation_space, batch.action_space) == (singles.observation_space, singles.action_space)
    assert_same(batch.reset(seed=0), singles.reset(seed=0))
    episodes = 0
    for action in random_actions(batch, steps):
        result = batch.step(action)
        assert_same(result, singles.step(action))
        assert result[0] in batch.observation_space
        ended = result[2] | result[3]
        episodes += ended.sum()
        for final in result[4].get("final_obs", np.full(count, None))[ended]:
            assert final is None or final in batch.single_observation_space
        if mode == AutoresetMode.DISABLED and ended.any():
            assert_same(*(env.reset(options={"reset_mask": ended}) for env in (batch, singles)))
    assert episodes >= 2 * count


@each_task
def test_checkers_pass_without_warnings(id, task):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", ".*Box observation space m.* is -?infinity")  # as for CartPole-v1
        check_env(make(id, task=task, render_mode="rgb_array"))
        check_sb3_env(gym.make(id, task=task))


@each_task
@pytest.mark.parametrize("mode", AutoresetMode)
def test_batch_equals_single_envs(id, task, mode):
    assert_batch_equals_singles(id, 19, mode, 130, task=task, duration=1.0)
    assert_batch_equals_singles(id, 3, mode, 70, task=task, max_episode_steps=30)


@each_task
@given(data=st.data())
def test_batch_equals_single_envs_under_any_options(id, task, data):
    count, mode = data.draw(st.sampled_from([1, 3, 9])), data.draw(st.sampled_from(AutoresetMode))
    assert_batch_equals_singles(id, count, mode, 33, **data.draw(configurations(id, task)))


@each_task
@given(data=st.data())
def test_snapshots_and_copies_replay_across_a_truncation(id, task, data):
    options = data.draw(configurations(id, task)) | {"render_mode": "rgb_array"}
    build = data.draw(st.sampled_from([lambda: gym.make(id, **options), lambda: gym.make_vec(id, 5, **options)]))
    env, other = build(), build()
    actions = random_actions(env, 22)
    env.reset(seed=1)
    play(env, actions[:2])
    env.render()
    snapshot, copies = env.unwrapped.snapshot(), [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = play(env, actions[2:])
    other.reset()
    other.unwrapped.restore(pickle.loads(pickle.dumps(snapshot)))
    env.unwrapped.restore(snapshot)
    for twin in (env, other, *copies):
        assert_same(play(twin, actions[2:]), expected)


@each_task
@given(data=st.data())
def test_results_stay_the_callers(id, task, data):
    options = data.draw(configurations(id, task))
    batch = data.draw(st.booleans())
    env = gym.make_vec(id, 3, autoreset_mode="SameStep", **options) if batch else make(id, **options)
    actions = random_actions(env, 20)
    untouched, kept, copies = copy.deepcopy(actions), [env.reset(seed=0)], []
    for action in actions:
        copies += copy.deepcopy(kept[len(copies) :])
        kept += [*play(env, [action]), env.state, env.goal]
    assert_same(kept[: len(copies)], copies)
    assert_same(actions, untouched)


@each_task
def test_the_env_steps_exactly_as_its_model(id, task):
    env = make(id, task=task, extra_info=["effort"])
    env.reset(seed=0)
    for action in random_actions(env, 100):
        state = env.state
        effort = env.step(3 * action)[4]["effort"]
        assert_same(effort, (3 * action).astype(float).clip(-1, 1) * env.model.effort_limits)
        assert_same(env.state, env.model.step(state, effort))


@each_task
def test_setting_a_parameter_equals_building_with_it(id, task):
    params = {MASS[id]: 0.3 * defaults(id)[MASS[id]], "gravity": 200.0}
    built, changed = make(id, task=task, params=params), make(id, task=task)
    built.reset(seed=0), changed.reset(seed=0)
    assert built.model.substeps > changed.model.substeps
    changed.set_params(**params)
    assert (changed.model.params, changed.model.substeps) == (built.model.params, built.model.substeps)
    actions = random_actions(built, 30)
    assert_same(play(changed, actions), play(built, actions))


@each_task
def test_envs_of_mixed_stiffness_each_equal_their_single_env(id, task):
    gravity = np.geomspace(1, 30_000, 11)
    batch = gym.make_vec(id, 11, task=task, params={"gravity": gravity})
    singles = SyncVectorEnv([lambda g=g: gym.make(id, task=task, params={"gravity": g}) for g in gravity])
    assert len(set(batch.model.substeps)) > 3
    assert_same(batch.reset(seed=5), singles.reset(seed=5))
    actions = random_actions(batch, 30)
    assert_same(play(batch, actions), play(singles, actions))
    assert_same(
        batch.model.step(batch.state, 0 * actions[0]),
        np.stack([env.unwrapped.model.step(env.unwrapped.state, 0 * actions[0][0]) for env in singles.envs]),
    )


@each_task
def test_any_thread_count_gives_the_same_results(id, task):
    options = {"task": task, "duration": 0.1, "action_noise": 0.1}
    envs = [gym.make_vec(id, 20_003, threads=threads, **options) for threads in (1, 2, 3)]
    actions = random_actions(envs[0], 8)
    first, *others = ([env.reset(seed=0), *play(env, actions)] for env in envs)
    for other in others:
        assert_same(other, first)


@each_task
def test_starts_differ_between_envs_episodes_and_seeds(id, task):
    env = gym.make_vec(id, 50, task=task)
    first, second, again = env.reset(seed=0)[0], env.reset()[0], env.reset(seed=0)[0]
    unseeded = [gym.make_vec(id, 50, task=task).reset()[0] for _ in range(2)]
    assert len(np.unique(np.vstack([first, second, *unseeded]), axis=0)) == 200
    assert_same(first, again)
    assert_same(env.reset(seed=list(range(49, -1, -1)))[0], first[::-1])


@each_task
def test_a_batch_that_is_changed_later_equals_one_built_so(id, task):
    """The first runs its general kernel, and the second the one that is specialised on these options."""
    mass = defaults(id)[MASS[id]]
    changes = {"randomize": {MASS[id]: (mass, 2 * mass)}, "action_noise": 0.1}
    changed, built = gym.make_vec(id, 37, task=task), gym.make_vec(id, 37, task=task, **changes)
    changed.set_options(**changes)
    actions = random_actions(built, 40)
    assert_same(*([env.reset(seed=0), *play(env, actions)] for env in (changed, built)))


@pytest.mark.parametrize("count", [1, 3])
def test_a_mask_that_picks_no_env_resets_none(count):
    envs = gym.make_vec(CART, count)
    envs.reset(seed=0)
    before = envs.step(np.ones((count, 1)))[0]
    assert_same(envs.reset(options={"reset_mask": np.zeros(count, bool)})[0], before)
    assert envs.time.tolist() == [envs.dt] * count
