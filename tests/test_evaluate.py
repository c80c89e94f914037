"""`evaluate`, its report and its command."""

import argparse
import dataclasses
import json
import math
import subprocess
import sys

import gymnasium as gym
import joblib
import numpy as np
import pytest
from gymnasium.envs.registration import WrapperSpec
from support import CART, make

import lagrange_envs
from lagrange_envs.control import make_controller
from lagrange_envs.demo import demo
from lagrange_envs.evaluation import Report, command, intervals


def evaluate(controller, episodes=4, **keywords):
    return lagrange_envs.evaluate(CART, controller, episodes, **{"seed": 500, "progress": False} | keywords)


def shove(env, force=1.0):
    return lambda observation: np.array([force])


@pytest.fixture(scope="module")
def report():
    return evaluate("energy", 6, trajectories=True, randomize={"pole_mass": (0.09, 0.11)}, action_noise=0.05)


def test_an_episode_matches_one_played_by_hand(report):
    env = make(CART, **report.options, extra_info=["effort", "cost_terms", "within_tolerance"])
    controller, (observation, _) = make_controller("energy", env), env.reset(seed=504)
    rewards, infos, angles, places = [], [], [], [env.state[0]]
    for _ in range(500):
        observation, reward, *_, info = env.step(controller(observation))
        rewards.append(reward), infos.append(info), angles.append(math.remainder(env.state[1], math.tau))
        places.append(env.state[0])
    fractions = np.array([info["effort"][0] / 10 for info in infos])
    works = np.maximum(10 * fractions * np.diff(places), 0)
    last_outside = max(step for step, info in enumerate(infos, 1) if not info["within_tolerance"])
    episode = dict(report.episodes[4])
    assert episode.pop("params") == env.model.params
    assert episode == pytest.approx(
        {
            "seed": 504,
            "solved": infos[-1]["is_success"],
            "terminated": False,
            "return": sum(rewards),
            "cost": sum(sum(info["cost_terms"].values()) for info in infos),
            "settling_time": (last_outside + 1) * 0.02,
            "tracking_error": np.sqrt(np.mean(np.square(angles[-50:]))),
            "effort": np.sqrt(np.mean(fractions**2)),
            "smoothness": np.sqrt(np.mean(np.diff(fractions) ** 2)) / 0.02,
            "work": works.sum(),
            "peak_power": works.max() / 0.02,
            "saturation": np.mean(np.abs(fractions) == 1),
            "margin": 1 - np.abs(places).max() / 2.4,
        }
    )
    np.testing.assert_allclose(report.trajectories[4].states[-1], env.state, atol=1e-9)


def test_a_batch_whose_episodes_end_apart_matches_single_envs():
    def batched(env):
        def controller(observations):
            return np.ones((*observations.shape[:-1], 1))

        controller.batched = True
        sizes.append(getattr(env, "num_envs", 1))
        return controller

    sizes = []
    alone, together = (evaluate(factory, 12, reward="quadratic") for factory in (shove, batched))
    assert max(sizes) == 10 and alone.episodes == together.episodes
    assert alone.summary["terminated"].value == 1 and alone.summary["settling_time"].value is None
    # The cost carries the charge for terminating, as the quadratic reward does.
    assert alone.summary["cost"].value == pytest.approx(-alone.summary["return"].value)


def test_default_episodes_are_fixed_and_none_that_ppo_trains_on(tmp_path):
    first, second = (evaluate(shove, None, seed=None, duration=0.04, trajectories=True) for _ in range(2))
    assert first.episodes == second.episodes and len(first.episodes) == 100
    trained = gym.make_vec(CART, 4096)
    trained.reset(seed=0)
    starts = np.array([trajectory.states[0] for trajectory in first.trajectories])
    assert not np.isin(starts[:, 1], trained.unwrapped.state[:, 1]).any()
    first.save(tmp_path / "report.json")
    as_doubles = json.loads((tmp_path / "report.json").read_text(), parse_int=float)["episodes"]
    assert [entry["seed"] for entry in as_doubles] == [entry["seed"] for entry in first.episodes]
    assert first.episodes[0]["seed"] > 2**40


def test_an_episode_that_starts_within_tolerance_has_settled_at_once():
    assert evaluate("lqr", task="balance", duration=1).summary["settling_time"].value == 0


@pytest.mark.parametrize("on_terminal", [False, True])
def test_the_progress_bar_shows_only_on_a_terminal(on_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: on_terminal)
    evaluate(shove, duration=0.1, progress=True)
    assert bool(capsys.readouterr().err) == on_terminal


class Twice(gym.Wrapper):
    def step(self, action):
        self.env.step(action)
        return self.env.step(action)


def wrapper(kind, **keywords):
    return {"additional_wrappers": (WrapperSpec(kind.__name__, f"{kind.__module__}:{kind.__name__}", keywords),)}


@pytest.fixture
def variant(monkeypatch):
    """Registers the cart again, with other entries in its spec."""

    def register(**changes):
        monkeypatch.setitem(gym.registry, "Variant-v0", dataclasses.replace(gym.spec(CART), id="Variant-v0", **changes))
        return "Variant-v0"

    return register


@pytest.mark.parametrize(
    "changes",
    [
        wrapper(gym.wrappers.TransformReward, func=lambda reward: -3 * reward),
        wrapper(gym.wrappers.TransformAction, func=np.negative, action_space=None),
        {"max_episode_steps": 10, "vector_entry_point": None},
    ],
)
def test_an_id_is_played_as_gym_make_gives_it(changes, variant):
    id = variant(**changes)
    report = lagrange_envs.evaluate(id, "energy", 4, 7, duration=0.2)
    env, returns = gym.make(id, duration=0.2), []
    for seed in range(7, 11):
        controller, (observation, _) = make_controller("energy", env), env.reset(seed=seed)
        returns.append(0)
        for _ in range(10):
            observation, reward, *_ = env.step(controller(observation))
            returns[-1] += reward
    assert [episode["return"] for episode in report.episodes] == pytest.approx(returns, rel=1e-9)


def test_a_model_sees_the_observations_of_the_ids_wrappers(variant):
    from stable_baselines3 import PPO
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import DummyVecEnv

    id = variant(**wrapper(gym.wrappers.FrameStackObservation, stack_size=3))
    model = PPO("MlpPolicy", DummyVecEnv([lambda: gym.make(id, duration=0.2)]), seed=0)
    model.env.seed(7)
    expected = evaluate_policy(model, model.env, 1, warn=False)[0]
    assert lagrange_envs.evaluate(id, model, 1, 7, duration=0.2).summary["return"].value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"max_episode_steps": 5}, "max_episode_steps=5.* set duration to 0.1 or less"),
        (wrapper(gym.wrappers.TimeLimit, max_episode_steps=5), r"\(TimeLimit\) cut an episode short"),
        (wrapper(Twice), r"\(Twice\) is not one dt"),
    ],
)
def test_an_id_whose_episodes_cannot_be_measured_is_refused(changes, message, variant):
    with pytest.raises(ValueError, match=message):
        lagrange_envs.evaluate(variant(**changes), shove, 1, duration=0.2, extra_info=["is_success"])


def test_the_demo_plays_an_id_as_gym_make_gives_it(variant, tmp_path):
    options = {"task": "balance", "render_size": (48, 32), "duration": 0.4}
    negated = wrapper(gym.wrappers.TransformReward, func=np.negative)
    id = variant(kwargs=gym.spec(CART).kwargs | options, max_episode_steps=10, **negated)
    assert "was cut short in balance with a return of -9." in demo(id, "lqr", tmp_path / "demo.gif", 0, {})


def test_a_vec_env_and_training_refuse_what_they_would_get_wrong(variant, tmp_path, capsys):
    from lagrange_envs.sb3 import make_vec_env
    from training.__main__ import main

    with pytest.raises(ValueError, match=r"additional_wrappers \(Twice\)"):
        make_vec_env(variant(**wrapper(Twice)))
    assert main(["ppo-swingup", f"--set=env={variant(max_episode_steps=5)}", f"--out={tmp_path / 'run'}"]) == 1
    assert "max_episode_steps=5" in capsys.readouterr().err and not any(tmp_path.iterdir())


def test_intervals_cover_the_truth_about_95_times_in_100(rng):
    means = [intervals.mean(rng.normal(3, 1, 60)) for _ in range(100)]
    assert 88 <= sum(low < 3 < high for _, low, high in means) <= 99
    assert intervals.rate([True] * 100) == pytest.approx((1, 0.963, 1), abs=1e-3)
    assert intervals.quantile(np.arange(101.0), 0.5) == (50, 40, 60)
    assert intervals.mean([]) == (None, None, None) and intervals.mean([2.0]) == (2, None, None)


def test_the_report_loads_back(report, tmp_path):
    path = tmp_path / "report.json"
    report.save(path)
    loaded = Report.load(path)
    np.testing.assert_equal(dataclasses.asdict(loaded), dataclasses.asdict(report))
    assert "100.0% [61.0%, 100.0%]" in str(loaded)

    newer = json.dumps(json.loads(path.read_text()) | {"format": 3})
    for text, message in ((newer, "format 3"), (newer[:50], "as a report"), ("[]", "as a report")):
        path.write_text(text)
        with pytest.raises(ValueError, match=message):
            Report.load(path)


def test_a_report_loads_after_windows_saved_it_again(report, tmp_path):
    path = tmp_path / "report.json"
    report.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=1), "utf-8-sig", newline="\r\n")
    assert Report.load(path).episodes == report.episodes


@pytest.mark.parametrize("content", [b"notes", b'{"format": 1, "recipe": {}}', b"\x89PNG\xff"])
def test_a_report_replaces_only_a_report(content, report, tmp_path):
    path = tmp_path / "report.json"
    path.write_bytes(content)
    with pytest.raises(ValueError, match="is not a report"):
        report.save(path)
    with pytest.raises(ValueError, match="is not a report"):
        run_command("--json", path, "--controller", "never built")
    assert path.read_bytes() == content
    path.write_bytes(b"")  # as mktemp leaves it
    report.save(path)
    dataclasses.replace(report, controller="newer").save(path)
    assert Report.load(path).controller == "newer"


def test_the_plot_shows_each_trajectory_under_a_plain_title(report, tmp_path):
    figure = dataclasses.replace(report, controller=r"$\broken{$").plot(tmp_path / "plot.png")
    assert [len(panel.lines) for panel in figure.axes] == [6] * 5 + [0]
    np.testing.assert_array_equal(figure.axes[4].lines[-1].get_ydata(), report.trajectories[0].efforts[:, 0])
    with pytest.raises(ValueError, match="trajectories=True"):
        dataclasses.replace(report, trajectories=None).plot()


def test_workers_and_a_dask_cluster_give_the_same_episodes():
    from distributed import Client, LocalCluster

    def factory(env):
        return make_controller("energy", env)

    expected = evaluate(factory, duration=2).episodes
    assert evaluate(factory, duration=2, jobs=2).episodes == expected
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, processes=False, protocol="tcp", **local) as cluster,
        Client(cluster) as client,
        joblib.parallel_config("dask"),
    ):
        assert evaluate(factory, duration=2, jobs=2).episodes == expected
        assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > 0


def run_command(*words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    command.run(parser.parse_args([CART, "--episodes", "3", "--seed", "500", *map(str, words)]))


def test_an_sb3_model_runs_with_its_statistics(tmp_path):
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    venv = VecNormalize(DummyVecEnv([lambda: make(CART)]))
    venv.obs_rms.mean += 2.0
    model = PPO("MlpPolicy", venv, seed=0)
    model.save(tmp_path / "model.zip"), venv.save(tmp_path / "stats.pkl")

    def by_hand(env):
        return lambda observation: model.predict(venv.normalize_obs(observation), deterministic=True)[0]

    expected = evaluate(by_hand, 3, duration=1).summary["effort"].value
    assert evaluate(model, 3, duration=1, timed=1).summary["effort"].value == pytest.approx(expected, rel=1e-4)
    words = ["--controller", tmp_path / "model.zip", "--option", "duration=1", "--json", tmp_path / "out.json"]
    for extra, is_same in ((["--normalization", tmp_path / "stats.pkl"], True), (["--normalization", "none"], False)):
        run_command(*words, *extra)
        assert (Report.load(words[-1]).summary["effort"].value == pytest.approx(expected, rel=1e-4)) == is_same
    with pytest.raises(ValueError, match="--algorithm"):
        run_command(*words, "--algorithm", "sac")
    with pytest.raises(ValueError, match="trained with"):
        evaluate(model, observation="state")


def test_the_command_runs_a_users_factory(tmp_path, capsys):
    outputs = ["--json", tmp_path / "report.json", "--plot", tmp_path / "plot.png"]
    run_command(
        "--controller", f"{__name__}:shove", "--controller-option", "force=0.01", "--option", "dt=0.1", *outputs
    )
    assert "shove on CartPendulum-v0 (swingup), seeds 500 to 502" in capsys.readouterr().out
    loaded = Report.load(tmp_path / "report.json")
    assert loaded.options == {"dt": 0.1} and loaded.summary["effort"].value == pytest.approx(0.01)
    assert loaded.trajectories is None and (tmp_path / "plot.png").stat().st_size > 5000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--json", "missing/report.json"], "folder that exists"),
        (["--plot", "plot.pgn"], "type of plot file"),
        (["--json", "both.png", "--plot", "both.png"], "different files"),
        (["--option", "episodes=3"], "not an option of the env"),
        (["--controller", "json:nothing"], "Cannot find"),
    ],
)
def test_the_command_refuses_before_it_plays(words, message):
    with pytest.raises(ValueError, match=message):
        run_command(*words)


def test_the_commands_module_is_light():
    code = "import sys, lagrange_envs.evaluation.command; print({'numba', 'matplotlib', 'scipy'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(
    ("controller", "keywords", "message"),
    [
        ("energy", {"episodes": 0}, "episodes"),
        ("energy", {"seed": -1}, "seed"),
        ("energy", {"jobs": 0}, "jobs"),
        ("energy", {"duration": math.inf}, "duration"),
        ("energy", {"max_episode_steps": 5}, "duration"),
        ("energy", {"action_dealy": 1}, "Did you mean 'action_delay'"),
        ("energy", {"normalization": "stats.pkl"}, "SB3"),
        ("enrgy", {}, "Did you mean 'energy'"),
        ("energy", {"algorithm": "PPO"}, ".zip"),
        (3, {}, "factory"),
        (lambda env: None, {}, "must return a controller"),
    ],
)
def test_refuses_bad_input(controller, keywords, message):
    with pytest.raises(ValueError, match=message):
        evaluate(controller, **keywords)
