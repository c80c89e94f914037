"""The training script, on runs of a few seconds."""

import csv
import json
import math
import shutil

import gymnasium as gym
import numpy as np
import pytest
import torch
from PIL import Image
from stable_baselines3 import PPO
from support import ARM, CART

from lagrange_envs import cli, evaluate
from lagrange_envs.episode.options import MAX_ENVS
from lagrange_envs.evaluation import Report
from lagrange_envs.evaluation.runner import TEST_SEED
from training.__main__ import main
from training.agent import SEED_SPACING, VALIDATION_SEED
from training.folder import RunFolder, Score
from training.recipe import MOST_STEPS, RECIPES, load_recipe, parse_recipe, recipe_names
from training.run import Run
from training.sb3_agent import load_model, new_model, training_envs, tune_torch

TINY = {
    "n_envs": 4,
    "n_timesteps": 256,
    "eval_freq": 64,
    "eval_episodes": 3,
    "env_kwargs": {"duration": 0.2, "render_size": [48, 32]},
}
TINY_PPO = TINY | {"n_steps": 16, "batch_size": 64, "n_epochs": 1}
TINY_RECIPE = """# θ
algo = "ppo"
env = "CartPendulum-v0"
n_timesteps = 1.28e2
n_steps = 64
eval_episodes = 3
[env_kwargs]
duration = 0.2
render_size = [48, 32]
"""
tune_torch()


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tiny(tmp_path):
    (tmp_path / "tiny.toml").write_text(TINY_RECIPE, "utf-8")
    return "tiny.toml"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def interrupt_at(monkeypatch, steps):
    """As Ctrl-C would, once."""
    on_step = Run._on_step

    def interrupted(run):
        if run.agent.steps >= steps:
            monkeypatch.setattr(Run, "_on_step", on_step)
            raise KeyboardInterrupt
        return on_step(run)

    monkeypatch.setattr(Run, "_on_step", interrupted)


def test_short_run_beats_a_random_policy_and_leaves_its_results(tmp_path, capsys):
    options = {"duration": 2.0}
    settings = ["n_timesteps=40_000", "eval_freq=20_000", "n_envs=64", "batch_size=256", "eval_episodes=18"]
    arguments = ["--option=duration=2.0", "--option=render_size=[96, 64]", "--seed=3"]
    assert main(["ppo-reach", *arguments, *(f"--set={setting}" for setting in settings)]) == 0
    folder = tmp_path / "runs" / "ppo-reach_1"
    assert "40,960 steps" in capsys.readouterr().out

    def random_policy(env):
        env.action_space.seed(0)
        return lambda observation: env.action_space.sample()

    report, chance = Report.load(folder / "report.json"), evaluate(ARM, random_policy, 18, progress=False, **options)
    assert report.summary["return"].low > 1.5 * chance.summary["return"].high
    exported = evaluate(ARM, "ppo", 18, controller_options={"policy": folder / "policy.npz"}, progress=False, **options)
    assert exported.summary["return"].value == pytest.approx(report.summary["return"].value, rel=0.01)

    cli.main(["evaluate", ARM, "--controller", str(folder / "model.zip"), "--json", "again.json"])
    assert Report.load("again.json").episodes == report.episodes

    config = json.loads((folder / "config.json").read_text())
    assert (config["recipe"]["seed"], config["recipe"]["n_envs"], config["options"]["duration"]) == (3, 64, 2.0)
    assert (config["hyperparameters"]["clip_range"], config["params"]["gravity"]) == (0.2, 9.81)
    with open(folder / "progress.csv") as file:
        assert [row["steps"] for row in csv.DictReader(file)] == ["0", "20480", "40960"]
    with Image.open(folder / "animation.gif") as animation, Image.open(folder / "learning_curve.png") as curve:
        assert animation.n_frames > 10 and np.std(curve) > 0


@pytest.mark.filterwarnings("ignore:The last trajectory in the replay buffer")
@pytest.mark.parametrize("name", [name for name in recipe_names() if name.startswith(("sac", "dqn"))])
def test_off_policy_run_resumes_with_its_replay_buffer(name, tmp_path, monkeypatch):
    small = {"learning_starts": 60, "batch_size": 8, "buffer_size": 1000, "gradient_steps": 1}
    run = Run.start(load_recipe(name, TINY | small | {"n_timesteps": 128}), tmp_path / "run")
    interrupt_at(monkeypatch, 100)
    with pytest.raises(KeyboardInterrupt):
        run.train()
    resumed = Run.resume(tmp_path / "run")
    assert resumed.agent.model.replay_buffer.size() * 4 == resumed.agent.model.num_timesteps == 64
    resumed.train()
    assert [score.steps for score in resumed.folder.history()] == [0, 64, 128]
    assert len(list(tmp_path.rglob("replay_buffer.pkl"))) == 1


@pytest.mark.parametrize("name", [name for name in recipe_names() if name.startswith("ppo")])
def test_ppo_recipe_builds(name):
    recipe = load_recipe(name, {})
    model = new_model(recipe, training_envs(recipe))
    assert model.get_vec_normalize_env().gamma == model.gamma == recipe.hyperparameters["gamma"]
    assert model.lr_schedule(1) == 2 * model.lr_schedule(0.5) > model.lr_schedule(-0.01) == 0


def test_resumed_run_carries_on_from_its_checkpoint(tmp_path, monkeypatch):
    recipe = load_recipe("ppo-reach", TINY_PPO)
    run = Run.start(recipe, tmp_path / "run")
    interrupt_at(monkeypatch, 130)
    with pytest.raises(KeyboardInterrupt):
        run.train()
    (abandoned := tmp_path / "run/checkpoints/.unfinished-x/192").mkdir(parents=True)  # as a kill during a save leaves
    resumed = Run.resume(tmp_path / "run")
    assert (resumed.recipe, resumed.history) == (recipe, run.history)
    torch.testing.assert_close(
        resumed.agent.model.policy.state_dict(), run.agent.model.policy.state_dict(), rtol=0, atol=0
    )
    assert resumed.agent.model.env.obs_rms.count == pytest.approx(4 + 128, abs=0.01)
    resumed.train()
    assert [score.steps for score in resumed.folder.history()] == [0, 64, 128, 192, 256]
    assert resumed.agent.model.policy.optimizer.param_groups[0]["lr"] == 0 and not abandoned.parent.exists()


def test_runs_repeat_and_share_no_episodes(tmp_path):
    runs = [
        Run.start(load_recipe("ppo-swingup", TINY_PPO | {"seed": seed}), tmp_path / name)
        for name, seed in {"first": 0, "again": 0, "other": 1}.items()
    ]
    starts = [run.agent.model.env.unwrapped.reset() for run in runs]
    tested = gym.make_vec(CART, 200).reset(seed=TEST_SEED)[0]
    np.testing.assert_array_equal(starts[0], starts[1])
    assert len(np.unique(np.vstack([*starts[1:], tested]), axis=0)) == 208


def test_no_run_can_reach_the_test_seeds():
    assert VALIDATION_SEED + MAX_ENVS < SEED_SPACING < TEST_SEED
    assert MOST_STEPS + 1000 * MAX_ENVS < TEST_SEED % SEED_SPACING < SEED_SPACING - 10**7


def test_a_runs_model_brings_its_statistics_and_options(tiny, tmp_path):
    options = ["--option=params.gravity=3", "--option=params.pole_mass=0.2", "--option=randomize.cart_mass=[1, 2]"]
    assert main([tiny, "--out=run", "--set=normalize=true", *options]) == 0
    resumed = RunFolder(tmp_path / "run")
    live = load_model(resumed.recipe(), training_envs(resumed.recipe()), tmp_path / "run/checkpoints/128")
    expected = evaluate(CART, live, 3, **resumed.recipe().env_kwargs)
    assert evaluate(CART, "run/checkpoints/128/model.zip").episodes == expected.episodes

    (episode,) = evaluate(CART, "run/model.zip", 1, params={"gravity": 5}, randomize={}).episodes
    assert [episode["params"][name] for name in ("gravity", "pole_mass", "cart_mass")] == [5, 0.2, 1]
    (tmp_path / "run/vecnormalize.pkl").unlink()
    with pytest.raises(ValueError, match="statistics are missing"):
        evaluate(CART, "run/model.zip")


def test_a_failed_export_leaves_the_report(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("training.sb3_agent.export_policy", lambda model, path: 1 / 0)
    assert main([tiny, "--out=run"]) == 0
    assert "The run has no policy.npz: division by zero" in capsys.readouterr().err
    assert len(Report.load("run/report.json").episodes) == 3 and (tmp_path / "run/animation.gif").exists()


def built(**keys):
    recipe = parse_recipe({"env": CART, "n_timesteps": 100, "n_envs": 2} | keys)
    return new_model(recipe, training_envs(recipe))


@pytest.mark.parametrize(
    ("keys", "deviation"),
    [
        ({"algo": "td3"}, 0.1),
        ({"algo": "td3", "noise_type": "normal", "noise_std": 0.2}, 0.2),
        ({"algo": "td3", "noise_std": 0}, 0),
    ],
)
def test_td3_explores(keys, deviation):
    model = built(**keys, buffer_size=2000, learning_starts=0, train_freq=500, gradient_steps=1, learning_rate=0.0)
    buffer = model.learn(1000).replay_buffer
    greedy = model.predict(buffer.observations[:500, 0], deterministic=True)[0]
    assert np.std(buffer.actions[:500, 0] - greedy) == pytest.approx(deviation, rel=0.15, abs=1e-5)


def test_sac_takes_noise_only_when_asked():
    assert built(algo="sac", buffer_size=9).action_noise is None
    assert "Ornstein" in repr(built(algo="sac", buffer_size=9, noise_type="ornstein-uhlenbeck").action_noise)


def test_a2c_uses_its_optimizer_kwargs():
    optimizer = built(algo="a2c", policy_kwargs={"optimizer_kwargs": {"momentum": 0.5}}).policy.optimizer
    assert optimizer.defaults == built(algo="a2c").policy.optimizer.defaults | {"momentum": 0.5}
    with pytest.raises(ValueError, match="optimizer_kwargs 'betas'"):
        built(algo="a2c", policy_kwargs={"optimizer_kwargs": {"betas": [0.9, 0.99]}})


def test_an_endless_duration_is_strict_json_and_resumes_after_windows_saved_it(tmp_path):
    changes = TINY_PPO | {"n_timesteps": 64, "env_kwargs": {"duration": math.inf, "max_episode_steps": 5}}
    run = Run.start(load_recipe("ppo-swingup", changes), tmp_path / "run")
    run.train()
    json.loads((tmp_path / "run/config.json").read_text(), parse_constant=pytest.fail)
    for path in (tmp_path / "run/config.json", tmp_path / "run/checkpoints/64/progress.csv"):
        path.write_text(path.read_text() + "\n", "utf-8-sig", newline="\r\n")
    resumed = Run.resume(tmp_path / "run")
    assert (resumed.recipe, resumed.history) == (run.recipe, run.history)


def test_best_checkpoint_survives_a_collapse(tiny, tmp_path, monkeypatch):
    scores = iter([(0.0, 1.0), (0.9, 5.0), (0.9, 7.0), (0.2, 9.0), (0.1, 1.0)])
    monkeypatch.setattr(Run, "_validate", lambda run: next(scores))
    assert main([tiny, "--set=n_timesteps=256", "--out=run"]) == 0
    assert PPO.load("run/model.zip").num_timesteps == 128
    assert {path.name for path in (tmp_path / "run/checkpoints").iterdir()} == {"128", "256"}


def test_run_stops_once_solved(tmp_path, monkeypatch):
    scores = iter([(0.0, 0.0), (0.5, 0.0), (0.95, 0.0)])
    monkeypatch.setattr(Run, "_validate", lambda run: next(scores))
    Run.start(load_recipe("ppo-swingup", TINY_PPO | {"stop_at": 0.95}), tmp_path / "run").train()
    assert RunFolder(tmp_path / "run").history()[-1].steps == 128


def test_curriculum_widens_from_the_nominal_value(tmp_path, monkeypatch):
    changes = TINY_PPO | {"n_timesteps": 512, "curriculum_steps": 400}
    run = Run.start(load_recipe("ppo-swingup-randomized", changes), tmp_path / "run")
    ranges, masses, on_step = {}, {}, Run._on_step
    batch = run.agent.model.env.unwrapped.batch

    def watched(run):
        result = on_step(run)
        if steps := run.agent.model.num_timesteps:
            ranges[steps], masses[steps] = batch.options.randomize["cart_mass"], batch.model.params["cart_mass"]
        return result

    monkeypatch.setattr(Run, "_on_step", watched)
    run.train()
    low, high = run.recipe.env_kwargs["randomize"]["cart_mass"]
    assert masses[4].tolist() == [1.0] * 4 and np.ptp(masses[512]) > 0.1
    assert ranges[200] == pytest.approx(((1 + low) / 2, (1 + high) / 2))
    assert ranges[400] == ranges[512] == (low, high)


def test_command_resumes_and_overwrites_nothing(tiny, tmp_path, monkeypatch, capsys):
    interrupt_at(monkeypatch, 70)
    assert main([tiny]) == 130
    assert "python -m training --resume runs/tiny_1" in capsys.readouterr().err
    assert main(["--resume", "runs/tiny_1"]) == 0
    before = contents(tmp_path / "runs/tiny_1")

    assert main([tiny, "--option=duration=inf", "--option=max_episode_steps=5"]) == 0
    assert (tmp_path / "runs/tiny_2/report.json").exists()
    assert main([tiny, "--out=runs/tiny_1"]) == main(["--resume", "runs/tiny_1"]) == 1
    in_use, finished = capsys.readouterr().err.splitlines()
    assert "is in use" in in_use and "has finished" in finished
    assert contents(tmp_path / "runs/tiny_1") == before


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda run: (run / "config.json").write_text('{"format": 3, "recipe": {}}'), "has format 3"),
        (lambda run: (run / "config.json").write_text("{"), "not a run's folder"),
        (lambda run: shutil.rmtree(run), "not a run's folder"),
        (lambda run: (run / "checkpoints/64/vecnormalize.pkl").write_bytes(b""), "damaged"),
        (lambda run: (run / "checkpoints/64/model.zip").write_bytes(b"PK"), "damaged"),
        (lambda run: (run / "checkpoints/64/progress.csv").write_text("steps\n1,"), "damaged"),
        (lambda run: (run / "checkpoints/64/progress.csv").write_text(",".join(Score._fields)), "row for 64 steps"),
    ],
)
def test_damaged_run_is_refused(damage, message, tmp_path):
    Run.start(load_recipe("ppo-swingup", TINY_PPO | {"n_timesteps": 64}), tmp_path / "run").train()
    damage(tmp_path / "run")
    with pytest.raises(ValueError, match=message):
        Run.resume(tmp_path / "run")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ppo-swingpu", "Did you mean 'ppo-swingup'"),
        ("absent.toml", "absent.toml"),
        ("ppo-swingup --set learning_rte=0.1", "Unknown key 'learning_rte'. Did you mean 'learning_rate'"),
        ("ppo-swingup --set tau=0.1", "Unknown key 'tau'"),
        ("ppo-swingup --set algo=pp0", "Did you mean 'ppo'"),
        ("ppo-swingup --set policy_kwargs.net_ach=[8]", "Did you mean 'net_arch'"),
        ("ppo-swingup --set policy_kwargs.activation_fn=Relu", "Unknown activation_fn 'Relu'"),
        ("ppo-swingup --set policy_kwargs.net_arch=8", "net_arch must be"),
        ("ppo-swingup --set policy_kwargs.net_arch.qf=[8]", "Unknown name in net_arch 'qf'"),
        ("sac-reach --option observation=pixels --set normalize=true", "set normalize = false"),
        ("ppo-swingup --set noise_std=0.1", "Unknown key 'noise_std'"),
        ("sac-swingup --set noise_type=pink", "Unknown noise_type 'pink'"),
        ("ppo-swingup --set normalize.norm_ob=true", "Did you mean 'norm_obs'"),
        ("sac-her-reach --set replay_buffer_kwargs.n_sampled_goals=2", "Did you mean 'n_sampled_goal'"),
        ("sac-her-reach --option observation=features", "goal_dict"),
        ("ppo-swingup --option params.pole_lenght=1", "Did you mean 'pole_length'"),
        ("ppo-swingup --option seed=1", "Unknown name in env_kwargs 'seed'"),
        ("ppo-swingup --set gamma=1.5", "gamma must be a number from 0 to 1"),
        ("ppo-swingup --set n_steps=many", "n_steps must be a whole number"),
        ("ppo-swingup --set n_timesteps=0.5", "n_timesteps must be a whole number"),
        ("ppo-swingup --set learning_rate=fast", 'such as "lin_3e-4"'),
        ("ppo-swingup --set normalize=1", "normalize must be"),
        ("ppo-swingup --set curriculum_steps=10", "there are none"),
        ("ppo-swingup --seed=-1", "seed must be"),
        ("dqn-balance --option action=normalized", "DQN refuses"),
        ("shac-reach --set n_steps=8", "Unknown key 'n_steps'"),
        ("shac-reach --set normalize=true", "not for shac"),
        ("shac-reach --set horizon=1e9", "horizon must be a whole number"),
        ("shac-reach --set net_arch=8", "net_arch must be"),
        ("shac-reach --set gamma=nan", "gamma must be"),
        ("shac-reach --set train_kwargs.task=track", "Unknown name in train_kwargs 'task'"),
        ("shac-swingup --option action=discrete", "not discrete"),
        ("shac-swingup --option reward=sparse --set objective=reward", "no gradient"),
        ("--resume runs/any --seed 1", "takes no other arguments"),
    ],
)
def test_mistake_is_one_line_and_leaves_no_folder(arguments, message, tmp_path, capsys):
    assert main(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not any(tmp_path.iterdir())


def test_recipe_may_be_saved_on_windows(tmp_path):
    text = (RECIPES / "ppo-dig-randomized.toml").read_text("utf-8")
    (tmp_path / "saved.toml").write_text(text, "utf-8-sig", newline="\r\n")
    assert load_recipe("saved.toml", {}) == load_recipe("ppo-dig-randomized", {})


def test_recipe_must_name_its_env(tmp_path):
    (tmp_path / "short.toml").write_text('algo = "sac"')
    with pytest.raises(ValueError, match="lacks env and n_timesteps"):
        load_recipe("short.toml", {})
