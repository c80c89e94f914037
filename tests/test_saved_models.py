"""`evaluate` on models of stable-baselines3 and sb3-contrib, live and from their files."""

import gymnasium as gym
import pytest
import torch
from sb3_contrib import QRDQN, TQC, TRPO, RecurrentPPO
from stable_baselines3 import A2C, DDPG, DQN, PPO, SAC, TD3, HerReplayBuffer
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize
from support import ARM, CART

from lagrange_envs import evaluate
from lagrange_envs.sb3 import export_policy, make_vec_env

torch.set_num_threads(1)


def briefly_trained(kind, venv, steps=20, **keywords):
    policy = "MultiInputPolicy" if isinstance(venv.observation_space, gym.spaces.Dict) else "MlpPolicy"
    small = {"n_steps": 8} if kind in (PPO, A2C, TRPO) else {"buffer_size": 100}
    if kind in (PPO, TRPO):
        small["batch_size"] = 8
    return kind(policy, venv, seed=0, policy_kwargs={"net_arch": [8]}, **small, **keywords).learn(steps)


def returns(report):
    return [episode["return"] for episode in report.episodes]


def test_a_recurrent_model_remembers_within_each_episode_and_no_longer(tmp_path):
    venv = VecMonitor(make_vec_env(ARM, 6, duration=0.4))
    model = RecurrentPPO("MlpLstmPolicy", venv, seed=0, policy_kwargs={"lstm_hidden_size": 8, "net_arch": []})
    for parameter in model.policy.parameters():  # so that the memory matters
        torch.nn.init.normal_(parameter, std=0.5)
    model.save(tmp_path / "model.zip")
    venv.seed(7)
    expected = evaluate_policy(model, venv, 6, return_episode_rewards=True)[0]
    for controller in (model, tmp_path / "model.zip"):
        report = evaluate(ARM, controller, 6, 7, duration=0.4)
        assert report.controller == "RecurrentPPO" and returns(report) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("kind", [PPO, A2C, TRPO, SAC, TQC, TD3, DDPG, DQN, QRDQN])
def test_a_file_tells_its_algorithm(kind, tmp_path):
    options = {"duration": 0.2, "action": "discrete" if kind in (DQN, QRDQN) else "normalized"}
    model = briefly_trained(kind, make_vec_env(CART, **options))
    model.save(tmp_path / "model.zip")
    (tmp_path / "config.json").write_text("another program's")
    live, saved = (evaluate(CART, controller, 2, **options) for controller in (model, tmp_path / "model.zip"))
    assert saved.controller == kind.__name__ and saved.episodes == live.episodes


def test_a_her_model_needs_no_env(tmp_path):
    options = {"duration": 0.2, "observation": "goal_dict"}
    model = briefly_trained(SAC, make_vec_env(ARM, **options), replay_buffer_class=HerReplayBuffer)
    model.save(tmp_path / "model.zip")
    assert evaluate(ARM, tmp_path / "model.zip", 2, **options).episodes == evaluate(ARM, model, 2, **options).episodes


@pytest.mark.parametrize("kind", [PPO, SAC])
@pytest.mark.parametrize(
    ("observation", "keywords"),
    [("features", {}), ("state", {}), ("goal_dict", {}), ("goal_dict", {"norm_obs_keys": ["desired_goal"]})],
)
def test_a_normalised_model_without_statistics_is_refused(kind, observation, keywords, tmp_path):
    options = {"duration": 0.2, "observation": observation}
    briefly_trained(kind, VecNormalize(make_vec_env(ARM, **options), **keywords)).save(tmp_path / "model.zip")
    for controller in (tmp_path / "model.zip", kind.load(tmp_path / "model.zip")):
        with pytest.raises(ValueError, match="needs its statistics"):
            evaluate(ARM, controller, 1, **options)


@pytest.mark.parametrize("steps", [20, 23], ids=["ends on a reset", "ends in an episode"])
@pytest.mark.parametrize(("id", "task"), [(CART, "swingup"), (ARM, "reach")])
def test_an_off_policy_model_of_the_state_is_refused_only_if_it_was_normalised(id, task, steps, tmp_path):
    options = {"task": task, "duration": 0.2, "observation": "state"}
    model = briefly_trained(SAC, make_vec_env(id, **options), steps)
    model.save(tmp_path / "plain.zip")
    assert evaluate(id, tmp_path / "plain.zip", 2, **options).episodes == evaluate(id, model, 2, **options).episodes
    with pytest.raises(ValueError, match="Pass the options that it was trained with"):
        evaluate(id, tmp_path / "plain.zip", 2)

    briefly_trained(SAC, VecNormalize(make_vec_env(id, **options)), steps).save(tmp_path / "scaled.zip")
    with pytest.raises(ValueError, match="needs its statistics"):
        evaluate(id, tmp_path / "scaled.zip", 2, **options)


def test_a_scaled_observation_that_looks_like_a_start_is_refused(tmp_path):
    options = {"task": "balance", "observation": "state"}
    model = briefly_trained(SAC, VecNormalize(make_vec_env(CART, **options)))
    model._last_obs[:] = 0.01  # as for a model that ends up balancing at the mean of its statistics
    model.save(tmp_path / "model.zip")
    with pytest.raises(ValueError, match="needs its statistics"):
        evaluate(CART, tmp_path / "model.zip", 2, **options)


def test_exporting_a_model_that_was_loaded_without_its_statistics_warns(tmp_path):
    briefly_trained(PPO, VecNormalize(make_vec_env(CART))).save(tmp_path / "model.zip")
    with pytest.warns(UserWarning, match="trained under VecNormalize"):
        export_policy(PPO.load(tmp_path / "model.zip", make_vec_env(CART)), tmp_path / "policy.npz")


@pytest.mark.parametrize("observation", ["features", "goal_dict"])
def test_another_models_statistics_are_refused(observation):
    model, other = PPO("MlpPolicy", make_vec_env(CART)), VecNormalize(make_vec_env(ARM, observation=observation))
    with pytest.raises(ValueError, match="of other observations"):
        evaluate(CART, model, 1, normalization=other)


@pytest.mark.parametrize("kind", [PPO, SAC])
def test_a_model_whose_rewards_alone_were_scaled_needs_none(kind, tmp_path):
    model = briefly_trained(kind, VecNormalize(make_vec_env(ARM, duration=0.2), norm_obs=False))
    model.save(tmp_path / "model.zip")
    live, saved = (evaluate(ARM, controller, 2, duration=0.2) for controller in (model, tmp_path / "model.zip"))
    assert saved.episodes == live.episodes
