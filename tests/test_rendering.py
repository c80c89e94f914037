"""Frames from real envs, and Gymnasium's wrappers over them."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from support import ARM, BUILT_IN, CART, EXCAVATOR, SYSTEMS, assert_same, make, random_actions


def frame(id, state, goal=None, **options):
    env = make(id, render_mode="rgb_array", **options)
    env.reset(seed=0, options={"state": state, "goal": goal})
    return env.render()


def test_a_positive_angle_leans_left():
    upright, leaning = (frame(CART, [0, angle, 0, 0]).astype(int) for angle in (0, 1.0))
    _, columns = np.nonzero((upright - leaning).sum(axis=-1) > 100)
    assert columns.mean() < 290


@pytest.mark.parametrize(("id", "name"), [(CART, "pole_length"), (ARM, "link3_length"), (EXCAVATOR, "stick_length")])
def test_a_changed_parameter_is_drawn(id, name):
    env = make(id, render_mode="rgb_array")
    goal = None if id == CART else [0.5, 0.5]
    env.reset(seed=0, options={"goal": goal})
    before = env.render()
    env.set_params(**{name: 0.8})
    assert not np.array_equal(env.render(), before)
    assert_same(env.render(), frame(id, env.state, goal, params={name: 0.8}))


@pytest.mark.parametrize("id", SYSTEMS)
def test_a_batchs_frames_equal_single_envs(id):
    options = {"render_mode": "rgb_array", "render_size": (120, 80), "randomize": {"gravity": (5, 10)}, "duration": 0.1}
    envs = gym.make_vec(id, 3, **options), gym.make_vec(id, 3, "sync", **options)
    for env in envs:
        env.reset(seed=0)
    for action in random_actions(envs[0], 8):
        assert_same(*((env.step(action)[0], env.render()) for env in envs))


@pytest.mark.parametrize("id", BUILT_IN)
def test_pixel_observations_are_small_and_show_motion(id):
    env = make(id, observation="pixels")
    first = env.reset(seed=0)[0]
    last = [env.step(np.ones(env.action_space.shape))[0] for _ in range(10)][-1]
    assert first.shape == (84, 84, 3) and first.dtype == np.uint8
    assert (first != last).any(axis=-1).sum() > 20


def test_closing_one_window_leaves_the_other():
    first, second = gym.make(CART, render_mode="human", dt=0.001), gym.make_vec(ARM, 2, render_mode="human", dt=0.001)
    first.reset(), second.reset()
    first.close()
    assert second.step(np.zeros((2, 3)))[0].shape == (2, 12)
    assert second.render() is None
    second.close()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_episode_statistics_equal_those_over_single_envs(mode):
    batch = gym.make_vec(CART, 5, task="balance", autoreset_mode=mode)
    singles = gym.make_vec(CART, 5, "sync", {"autoreset_mode": mode}, task="balance")
    envs = [wrappers.vector.RecordEpisodeStatistics(env) for env in (batch, singles)]
    for env in envs:
        env.reset(seed=0)
        for action in random_actions(env, 100):
            env.step(action)
    assert len(envs[0].return_queue) > 10
    assert_same(*([list(env.return_queue), list(env.length_queue)] for env in envs))


@pytest.mark.skipif(not hasattr(wrappers.vector, "RecordVideo"), reason="this Gymnasium cannot record batches")
def test_vector_wrappers_normalise_and_record(tmp_path):
    vector = wrappers.vector
    env = gym.make_vec(ARM, 4, render_mode="rgb_array", render_size=(96, 64), duration=0.2, extra_info=["cost_terms"])
    env = vector.RecordVideo(env, str(tmp_path / "videos"), episode_trigger=lambda episode: episode == 0)
    env = vector.NormalizeReward(vector.NormalizeObservation(vector.ClipAction(vector.RescaleAction(env, 0, 1))))
    env = vector.DictInfoToList(vector.RecordEpisodeStatistics(env))
    env.reset(seed=0)
    steps = [env.step(action) for action in random_actions(env, 100)]
    env.close()
    assert abs(np.std([step[0] for step in steps[50:]]) - 1) < 0.2
    assert set(steps[9][4][3]) == {"cost_terms", "is_success", "episode"}
    assert [path.stat().st_size > 1000 for path in tmp_path.glob("videos/*.mp4")] == [True]


def test_single_wrappers_stack():
    env = gym.make(CART, render_mode="rgb_array_list", render_size=(64, 48), max_episode_steps=5)
    env = wrappers.TimeAwareObservation(wrappers.ClipAction(wrappers.RecordEpisodeStatistics(env)))
    env = wrappers.Autoreset(wrappers.FrameStackObservation(wrappers.NormalizeObservation(env), 3))
    env.reset(seed=0)
    observation, _, _, truncated, info = [env.step(action) for action in random_actions(env, 5)][-1]
    assert (observation.shape, truncated, info["episode"]["l"], len(env.render())) == ((3, 6), True, 5, 6)


def test_human_mode_lets_no_events_pile_up():
    from lagrange_envs.rendering.backend import pygame

    env = gym.make(CART, render_mode="human", dt=0.001, render_size=(32, 32))
    env.reset(seed=0)
    for _ in range(20):
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_a))
        env.step([0])
    assert not pygame.event.get(pygame.KEYDOWN)
    env.close()
