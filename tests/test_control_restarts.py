"""Whenever and however an env's episode begins, it is played as if that env and its controller were new and alone."""

import threading

import gymnasium as gym
import numpy as np
import pytest
from support import ARM, CART, make

from lagrange_envs.control import Controller, ExtendedKalmanFilter, Filtered, make_controller
from lagrange_envs.control.pid import PID

POSITIONS = ["cart_position", "pole_cos", "pole_sin"]
NOISY_CART = {"sensor_noise": {"pole_angle": 0.01}, "action_delay": 2, "randomize": {"pole_length": (0.4, 0.6)}}
NOISY_ARM = {"sensor_noise": {"base_angle": 0.01}, "action_delay": 1, "randomize": {"payload_mass": (0, 0.3)}}
COUNT, STEPS = 3, 26


class Ramp(Controller):
    """Its memory is one number for the whole batch, and a row for each env."""

    def begin(self, situation):
        self.steps, self.first = 0, situation.state[:, :1].copy()

    def decide(self, situation):
        self.steps += 1
        situation.state[:, 0] -= self.first[:, 0]
        return self.steps / 10 + situation.state[:, :1] + self.model.mass_matrix([0, 0])[..., 1, 1:]


class RampByReset(Controller):
    def reset(self):
        super().reset()
        self.steps = 0

    def decide(self, situation):
        self.steps += 1
        return np.full((self.count, 1), self.steps / 10)


class RampByEnv(Controller):
    def __init__(self, env):
        super().__init__(env)
        self.steps = np.zeros((self.count, 1))

    def begin_envs(self, situation, envs):
        self.steps[envs] = 0

    def decide(self, situation):
        self.steps += 1
        return self.steps / 10


class SoftStart(PID):
    def begin(self, situation):
        super().begin(situation)
        self.share = 0.0

    def decide(self, situation):
        self.share += 0.1
        return self.share * super().decide(situation)


class Summing:
    """No `Controller`: all that it offers is `reset`."""

    def reset(self):
        self.total = 0.0

    def __call__(self, observation):
        self.total = self.total + observation[..., 3:4] / 10
        return self.total


class Estimating:
    def __init__(self, env):
        self.filter = ExtendedKalmanFilter(env)

    def __call__(self, observation):
        action = self.filter.update(observation)[..., 3:] + self.filter.covariance[..., 3, 3:]
        self.filter.predict(action)
        return action


def named(name, **keywords):
    return lambda env: make_controller(name, env, **keywords)


def behind_a_filter(build, id, **options):
    def filtered(env):
        is_batch = isinstance(env, gym.vector.VectorEnv)
        like = gym.make_vec(id, env.num_envs, **options) if is_batch else make(id, **options)
        return Filtered(build(like), env, like=like)

    return filtered


CASES = {
    "lqr": (CART, named("lqr", model="true"), {**NOISY_CART, "task": "swingup"}),
    "energy": (CART, named("energy"), {**NOISY_CART, "observation": POSITIONS}),
    "ilqr": (CART, named("ilqr", model="true", starts=2, horizon=0.5), NOISY_CART),
    "mppi": (ARM, named("mppi", samples=16), {"task": "track", "action_delay": 2}),
    "pid": (ARM, named("pid"), {**NOISY_ARM, "task": "track"}),
    "computed_torque": (ARM, named("computed_torque", model="true"), NOISY_ARM),
    "begin": (CART, lambda env: Ramp(env, model="true"), NOISY_CART),
    "reset": (CART, RampByReset, {}),
    "begin_envs": (CART, RampByEnv, {}),
    "begin in a built-in": (ARM, SoftStart, {}),
    "filter": (CART, Estimating, {**NOISY_CART, "observation": POSITIONS}),
    "filtered pid": (ARM, behind_a_filter(named("pid"), ARM, task="track"), {**NOISY_ARM, "task": "track"}),
    "filtered begin": (CART, behind_a_filter(Ramp, CART), {"observation": POSITIONS}),
    "filtered object": (CART, behind_a_filter(lambda env: Summing(), CART), {"observation": POSITIONS}),
}


def play(envs, controller, after_step=lambda step: None):
    """Each env's episodes, as lists of (observation, action). Env i is cut short after 2i + 1 steps."""
    observations, _ = envs.reset(seed=0)
    episodes, is_new, ended = [[] for _ in range(COUNT)], np.ones(COUNT, bool), np.zeros(COUNT, bool)
    for step in range(STEPS):
        actions = controller(observations)
        for index, own in enumerate(episodes):
            if is_new[index]:
                own.append([])
            own[-1].append((observations[index], actions[index]))
        after_step(step)
        observations, _, terminated, truncated, _ = envs.step(actions)
        is_new, cut = terminated | truncated, 2 * np.arange(COUNT) == step
        if envs.autoreset_mode == gym.vector.AutoresetMode.NEXT_STEP:
            is_new, ended = ended, is_new
        if envs.autoreset_mode == gym.vector.AutoresetMode.DISABLED:
            cut |= is_new
        if cut.any():
            observations, is_new = envs.reset(options={"reset_mask": cut})[0], is_new | cut
    return episodes


def assert_played_as_if_alone(episode, controller):
    observations, actions = zip(*episode, strict=True)
    np.testing.assert_allclose([controller(observation) for observation in observations], actions, atol=2e-5)


@pytest.mark.parametrize("mode", ["next_step", "same_step", "disabled"])
@pytest.mark.parametrize("case", CASES)
def test_every_episode_of_a_batch_is_that_of_a_new_controller(case, mode):
    id, build, options = CASES[case]
    envs = gym.make_vec(id, COUNT, duration=0.16, autoreset_mode=mode, **options)
    for index, episodes in enumerate(play(envs, build(envs))):
        assert len(episodes) >= 4
        env = make(id, **options)
        for number, episode in enumerate(episodes):
            env.reset(seed=None if number else index)  # draws this episode's parameters
            assert_played_as_if_alone(episode, build(env))


@pytest.mark.parametrize("case", CASES)
def test_a_single_env_restarts_on_the_same_seed(case):
    id, build, options = CASES[case]
    env = make(id, **options)
    controller, states = build(env), []
    for _ in range(2):
        observation, _ = env.reset(seed=4)
        for _ in range(7):
            observation = env.step(controller(observation))[0]
        states.append(env.state)
    np.testing.assert_array_equal(*states)


@pytest.mark.parametrize("build", [named("lqr"), named("mppi", samples=16), Ramp, Estimating])
def test_changes_reach_each_env_with_its_next_episode(build):
    params = {"pole_length": 0.9, "cart_max_force": 8.0}
    options = {
        "cost_weights": {"position": 9.0},
        "sensor_noise": {"pole_angle": 0.02},
        "action_noise": 0.1,
        "push": {"force": 0.2, "duration": 0.1, "rate": 1},
        "randomize": {"cart_mass": (1, 2)},
    }
    envs = gym.make_vec(CART, COUNT, duration=0.16, action_delay=1, autoreset_mode="same_step")

    def change(step):
        if step == 9:  # env 0 has just begun its third episode, and the others are in their second
            envs.set_params(**params)
            envs.set_options(**options)

    for episodes, old in zip(play(envs, build(envs), change), (3, 2, 2), strict=True):
        for episode in episodes[:old]:
            assert_played_as_if_alone(episode, build(make(CART, action_delay=1)))
        for episode in episodes[old:]:
            assert_played_as_if_alone(episode, build(make(CART, action_delay=1, params=params, **options)))


def test_the_usual_vector_loop_solves_episode_after_episode():
    envs = gym.make_vec(ARM, 32, sensor_noise={"base_angle": 0.01})
    controller, (observations, _), verdicts = make_controller("computed_torque", envs), envs.reset(seed=0), []
    for step in range(650):
        observations, *_, info = envs.step(controller(observations))
        if info:
            verdicts += list(info["is_success"][info["_is_success"]])
        if step < 32:
            observations, _ = envs.reset(options={"reset_mask": np.arange(32) == step})
    assert len(verdicts) == 96 and all(verdicts)


def test_a_controller_whose_env_is_idle_restarts_only_when_told():
    controller, observations = RampByEnv(gym.make_vec(CART, 2)), np.zeros((2, 5))
    controller(observations)
    controller.mark_restarts([False, True])
    for _ in range(2):
        controller(observations)
    assert controller.steps.tolist() == [[3], [2]]
    controller.reset()
    controller(observations)
    assert controller.steps.tolist() == [[1], [1]]
    with pytest.raises(ValueError, match="2 booleans"):
        controller.mark_restarts([0, 1])


def test_a_filtered_controller_ignores_the_resets_of_the_env_that_it_was_built_on():
    env, like = make(CART, observation=POSITIONS), make(CART)
    inner = RampByEnv(like)
    controller, (observation, _) = Filtered(inner, env, like=like), env.reset(seed=0)
    for _ in range(3):
        like.reset()
        observation = env.step(controller(observation))[0]
    assert inner.steps == 3


def test_a_controller_that_cannot_restart_in_part_says_so_every_time():
    envs = gym.make_vec(CART, 2)
    controller = Ramp(envs)
    controller.lock = threading.Lock()
    for _ in range(2):
        controller(envs.reset(seed=0)[0])
    observations, _ = envs.reset(options={"reset_mask": np.array([True, False])})
    for _ in range(2):
        with pytest.raises(ValueError, match="begin_envs"):
            controller(observations)
