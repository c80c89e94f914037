"""The VecEnv against DummyVecEnv of single envs, and under stable-baselines3's wrappers."""

import copy
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from moviepy import VideoFileClip
from stable_baselines3 import PPO, SAC, HerReplayBuffer
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecMonitor, VecNormalize, VecVideoRecorder
from support import ARM, CART, assert_same

from lagrange_envs.control import make_controller
from lagrange_envs.sb3 import LagrangeVecEnv, VecStagger, make_vec_env

COUNT = 5
SMALL = {"render_mode": "rgb_array", "render_size": (48, 32)}
EXTRAS = ["effort", "cost_terms", "params", "within_tolerance"]
torch.set_num_threads(1)


def twins(id, **options):
    reference = DummyVecEnv([lambda: gym.make(id, disable_env_checker=True, **options)] * COUNT)
    reference.seed(7)
    return make_vec_env(id, COUNT, 7, **options), reference


def random_actions(venv, steps):
    venv.action_space.seed(0)
    return [np.array([venv.action_space.sample() for _ in range(venv.num_envs)]) for _ in range(steps)]


def assert_play_alike(ours, reference, steps):
    """Returns the info of each episode's last step."""
    ends = []
    for actions in random_actions(ours, steps):
        (observations, *rest), (expected, *expected_rest) = ours.step(actions), reference.step(actions)
        assert_same([observations, *rest], [expected, *expected_rest])
        ends += [info for info, done in zip(rest[2], rest[1], strict=True) if done]
    return ends


@pytest.mark.parametrize(
    ("id", "options"),
    [
        (CART, {"duration": 0.3}),
        (CART, {"duration": 0.3, "action": "discrete", "observation": "pixels", "render_size": (32, 32)}),
        (CART, {"duration": 0.3, "reward": lambda state, effort, goal: state[:, 0], "action_delay": 2}),
        (ARM, {"duration": 0.3, "observation": "goal_dict", "reward": "sparse"}),
        (ARM, {"duration": 0.3, "extra_info": EXTRAS, "randomize": {"payload_mass": (0, 0.5)}, "action_noise": 0.1}),
    ],
)
def test_equals_dummy_vec_env(id, options):
    ours, reference = twins(id, **options)
    assert (ours.observation_space, ours.action_space) == (reference.observation_space, reference.action_space)
    assert (ours.metadata, ours.render_mode) == (reference.metadata, reference.render_mode)
    for _ in range(2):  # a seed serves one reset
        assert_same(ours.reset(), reference.reset())
        assert len(assert_play_alike(ours, reference, 35)) == 2 * COUNT
    assert_same(ours.reset_infos, reference.reset_infos)


class CutIsNoSuccess(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        *_, dones, infos = result = self.venv.step_wait()
        for env in np.flatnonzero(dones):
            infos[env].setdefault("is_success", False)
        return result


@pytest.mark.parametrize("limit", [{"duration": 0.6}, {"max_episode_steps": 30}])
def test_failures_are_told_from_time_outs(limit):
    ours, reference = twins(CART, params={"rail_limit": 0.15}, extra_info=["effort"], **limit)
    reference = CutIsNoSuccess(reference)
    assert_same(ours.reset(), reference.reset())
    ends = assert_play_alike(ours, reference, 150)
    assert {info["TimeLimit.truncated"] for info in ends} == {False, True}
    for info in ends:
        assert (abs(info["terminal_observation"][0]) < 0.15) == info["TimeLimit.truncated"]


def test_results_belong_to_the_caller():
    venv, twin = (make_vec_env(CART, COUNT, 0, duration=0.06, extra_info=EXTRAS) for _ in range(2))
    venv.reset(), twin.reset()
    kept = []
    for actions in random_actions(venv, 8):
        result, spoiled = venv.step(actions), twin.step(actions)
        assert_same(result, spoiled)
        kept.append((result, copy.deepcopy(result)))
        for array in spoiled[:3]:
            array[:] = 1
        for info in spoiled[3]:
            assert "seen" not in info
            info["seen"], info["effort"][:], info["params"]["gravity"] = True, 9, 0
    for result, original in kept:
        assert_same(result, original)


def test_unseeded_envs_differ():
    first, second = (make_vec_env(CART, COUNT).reset() for _ in range(2))
    assert len(np.unique(np.vstack([first, second]), axis=0)) == 2 * COUNT


def test_reset_options_may_differ_by_env():
    state, goal = [0.1, 0.2, 0.3, 0, 0, 0], [0.5, 0.6]
    mixed = [{"state": state}, {}, {"goal": goal}, {"goal": goal[::-1], "state": state}, {"goal": [0.7, 0.1]}]
    ours, reference = twins(ARM, duration=0.1)
    for options in (mixed, {"goal": goal}, mixed, None):
        ours.set_options(options), reference.set_options(options)
        assert_same(ours.reset(), reference.reset())
        assert_play_alike(ours, reference, 7)


def test_attributes_and_methods_are_those_of_single_envs():
    ours, reference = twins(ARM, duration=0.2, randomize={"payload_mass": (0, 0.5)}, **SMALL)
    results = []
    for venv in (ours, reference):
        venv.reset()
        venv.env_method("set_params", link1_length=0.6, indices=[1, -1])
        venv.env_method("set_params", gravity=5.0)
        venv.env_method("set_options", cost_weights={"effort": 1.0})
        venv.set_attr("label", "spare", indices=2)
        venv.step(np.ones((COUNT, 3), np.float32))
        results.append(
            [
                venv.env_method("reset", seed=3, options={"goal": [0.4, 0.4]}, indices=[3]),
                *(venv.get_attr(name, [4, 0]) for name in ("state", "goal", "time", "dt", "observation_names")),
                *([dict(model.params) for model in venv.get_attr(name)] for name in ("model", "nominal_model")),
                [task.cost_weights for task in venv.get_attr("task")],
                venv.env_method("goal_at", [0.0, 1.0], indices=1),
                venv.get_attr("label", 2),
                [venv.has_attr(name) for name in ("state", "label", "compute_reward")],
                venv.get_attr("action_space") == [venv.action_space] * COUNT,
                venv.env_is_wrapped(Monitor),
                venv.render(),
            ]
        )
    assert_same(*results)
    assert_play_alike(ours, reference, 25)


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda venv: make_vec_env("CartPendulum-v9"), "Did you mean 'CartPendulum-v0'"),
        (lambda venv: make_vec_env(CART, 0), "n_envs must be"),
        (lambda venv: make_vec_env(CART, seed=-1), "seed must be"),
        (lambda venv: make_vec_env(CART, taks="balance"), "Did you mean 'task'"),
        (lambda venv: make_vec_env(CART, autoreset_mode="next_step"), "same_step"),
        (lambda venv: LagrangeVecEnv(gym.make(CART)), "native batch"),
        (lambda venv: venv.step(np.zeros(COUNT)), "must have shape"),
        (lambda venv: venv.set_attr("pole_length", 1.0), "set_params"),
        (lambda venv: venv.set_attr("state", np.zeros(4)), "cannot change 'state'"),
        (lambda venv: venv.env_method("snapshot"), "batch"),
        (lambda venv: venv.env_method("set_options", action_noise=0.1, indices=0), "no indices"),
        (lambda venv: venv.env_method("set_params", pole_mass=0.3, indices=0), "is randomized"),
        (lambda venv: (venv.set_options([{"state": [0] * 4}]), venv.reset()), f"one dict or {COUNT}"),
        (lambda venv: VecStagger(VecNormalize(venv)), "under VecNormalize"),
    ],
)
def test_misuse_is_refused(act, message):
    venv = make_vec_env(CART, COUNT, 0, randomize={"pole_mass": (0.1, 0.2)})
    venv.reset()
    with pytest.raises(ValueError, match=message):
        act(venv)


def test_monitor_and_normalizer_see_what_they_would_of_single_envs():
    ours, reference = (
        VecNormalize(VecMonitor(venv, info_keywords=("is_success",))) for venv in twins(CART, duration=0.2)
    )
    assert_same(ours.reset(), reference.reset())
    for actions in random_actions(ours, 20):
        results = ours.step(actions), reference.step(actions)
        for info in (*results[0][3], *results[1][3]):
            info.get("episode", {}).pop("t", None)
        assert_same(*results)
    assert [info["episode"]["l"] for info in results[0][3]] == [10] * COUNT


@pytest.mark.parametrize("observation", ["features", "goal_dict"])
def test_stagger_spreads_episodes_evenly(observation):
    ours, reference = map(VecStagger, twins(ARM, duration=0.2, observation=observation))
    undisturbed = make_vec_env(ARM, COUNT, 7, duration=0.2, observation=observation)
    assert_same(ours.reset(), reference.reset())
    undisturbed.reset()
    ends = []
    for step, actions in enumerate(random_actions(ours, 20), 1):
        result, uncut = ours.step(actions), undisturbed.step(actions)[0]
        assert_same(result, reference.step(actions))
        ends += [(step, env) for env in np.flatnonzero(result[2])]
        if step == 2:
            last = uncut[0] if observation == "features" else {key: rows[0] for key, rows in uncut.items()}
            assert_same(result[3][0], {"TimeLimit.truncated": True, "terminal_observation": last, "is_success": False})
    assert ends == [(2 * (n + 1), n % COUNT) for n in range(2 * COUNT)]


def test_video_runs_at_the_envs_rate(tmp_path):
    venv = VecVideoRecorder(make_vec_env(CART, 4, 0, dt=0.04, **SMALL), str(tmp_path), lambda step: step == 0, 5)
    venv.reset()
    for actions in random_actions(venv, 6):
        venv.step(actions)
    venv.close()
    with VideoFileClip(venv.video_path) as clip:
        assert (clip.fps, clip.size) == (25, [96, 64])


@pytest.mark.parametrize(("options", "expected"), [({}, [False] * 4 + [True] * 6), ({"max_episode_steps": 50}, None)])
def test_monitor_logs_a_cut_episode_as_no_success(options, expected):
    venv = make_vec_env(CART, COUNT, 0, task="balance", duration=2, **options)
    controller = make_controller("lqr", venv.batch)
    venv = VecMonitor(VecStagger(venv), info_keywords=("is_success",))
    observations, verdicts = venv.reset(), []
    while len(verdicts) < 10:
        observations, _, _, infos = venv.step(controller(observations))
        verdicts += [info["episode"]["is_success"] for info in infos if "episode" in info]
    assert verdicts == (expected or [False] * 10)


def test_stagger_passes_on_what_wrappers_ask_of_a_vec_env():
    bare = make_vec_env(CART, 4, **SMALL)
    venv = VecNormalize(VecStagger(bare), norm_obs=False)
    venv.seed(7)
    venv.set_options([{"state": [0.5, 0, 0, 0]}, {}, {}, {}])
    starts = venv.reset()
    assert starts[0, 0] == 0.5 and starts[1].tolist() == gym.make(CART).reset(seed=8)[0].tolist()
    assert venv.unwrapped is bare and venv.batch is bare.batch and venv.render().shape == (64, 96, 3)
    assert copy.deepcopy(venv.venv).get_attr("state", 0)[0][0] == 0.5


def test_gymnasiums_attribute_calls_answer_for_each_env():
    venv = VecStagger(make_vec_env(CART, 3, 0))
    assert [venv.has_attr(name) for name in ("state", "goal", "time", "label")] == [True, True, True, False]
    assert venv.env_method("has_wrapper_attr", "state") == [True] * 3
    assert venv.env_method("set_wrapper_attr", "label", "a", indices=1) == [True]
    assert venv.env_method("set_wrapper_attr", "label", "b", force=False) == [False, True, False]
    assert venv.env_method("has_wrapper_attr", "label") == [False, True, False]
    assert venv.env_method("get_wrapper_attr", "label", indices=1) == ["b"]
    venv.reset()
    assert_same(venv.env_method("get_wrapper_attr", "state"), list(venv.batch.state))
    venv.env_method("get_wrapper_attr", "set_params", indices=2)[0](gravity=1.0)
    assert venv.batch.model.params["gravity"].tolist() == [9.81, 9.81, 1.0]
    with pytest.raises(ValueError, match="cannot change 'state'"):
        venv.env_method("set_wrapper_attr", "state", np.zeros(4))


def test_eval_callback_records_verdicts_without_a_stagger_of_its_own(tmp_path):
    train = VecNormalize(VecMonitor(VecStagger(make_vec_env(CART, 4, 0, duration=0.2))))
    test = VecNormalize(VecMonitor(make_vec_env(CART, 4, 100, duration=0.2)))
    callback = EvalCallback(test, n_eval_episodes=8, eval_freq=16, log_path=str(tmp_path), verbose=0)
    PPO("MlpPolicy", train, n_steps=16, n_epochs=1, seed=0).learn(64, callback)
    log = np.load(tmp_path / "evaluations.npz")
    assert log["ep_lengths"].tolist() == [[10] * 8]
    assert log["successes"].tolist() == [[False] * 8]


def test_her_relabels_with_the_envs_reward():
    venv = make_vec_env(ARM, 4, 0, duration=0.2, observation="goal_dict", reward="sparse")
    small = {"buffer_size": 400, "learning_starts": 80, "batch_size": 8, "policy_kwargs": {"net_arch": [8]}}
    model = SAC("MultiInputPolicy", venv, replay_buffer_class=HerReplayBuffer, seed=0, **small).learn(120)
    batch = model.replay_buffer.sample(200)
    distances = (batch.next_observations["achieved_goal"] - batch.observations["desired_goal"]).norm(dim=1)
    assert 0 < batch.rewards.mean() < 1
    assert batch.rewards.ravel().tolist() == (distances < 0.03).tolist()
    assert not batch.dones.any()  # time-outs are no failures


def test_missing_sb3_names_the_extra():
    code = "import sys; sys.modules['stable_baselines3'] = None; import lagrange_envs.sb3"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "from the `sb3` extra" in result.stderr.splitlines()[-1]
