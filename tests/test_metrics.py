"""Work, the gap, users' metrics, and the comparison of two reports."""

import numpy as np
import pytest
from scipy import stats
from support import ARM, CART, MINI, make
from test_realism import REFERENCE

from lagrange_envs import cli, evaluate, make_model
from lagrange_envs.evaluation import Report, intervals
from lagrange_envs.keywords import merged


def steady(*action):
    return lambda env: lambda observation: np.array(action)


def farthest(trajectory):
    return np.abs(trajectory.states[:, 0]).max()


@pytest.mark.parametrize(
    ("id", "action", "options"),
    [
        (CART, [0.5], {"start": {"cart_velocity": 0.5, "pole_velocity": 0}}),
        (MINI, [0.8, 0, 0], {"task": "reach", "start": {"boom_angle": 0.4, "stick_angle": -1, "bucket_angle": -1}}),
        ("quadrotor_env:Quadrotor-v0", [0.9, 0.9], {}),
    ],
)
def test_work_is_the_gain_in_energy_when_nothing_brakes_or_rubs(id, action, options):
    report = evaluate(id, steady(*action), 1, duration=0.5, trajectories=True, **options)
    energies = make_model(id).energy(*np.hsplit(report.trajectories[0].states, 2))
    assert report.episodes[0]["work"] == pytest.approx(energies[-1] - energies[0], rel=0.01)
    assert report.episodes[0]["peak_power"] == pytest.approx(np.diff(energies).max() / 0.02, rel=0.03)


@pytest.mark.parametrize("precision", ["float64", "float32"])
@pytest.mark.parametrize("options", [{"task": "avoid"}, {"task": "track", "reference": REFERENCE}])
def test_the_cost_and_the_error_are_those_of_the_trajectory(options, precision):
    report = evaluate(ARM, "computed_torque", 5, duration=2.5, trajectories=True, precision=precision, **options)
    env = make(ARM, **options)
    for episode, (times, states, efforts, _, goals) in zip(report.episodes, report.trajectories, strict=True):
        errors = np.linalg.norm(env.model.tip_position(states[1:, :3]) - goals[1:], axis=1)
        judged = errors[-50:] if options["task"] == "avoid" else errors[times[1:] > 2.001]
        assert episode["tracking_error"] == pytest.approx(np.sqrt(np.mean(judged**2)), rel=1e-3, abs=1e-6)
        env.reset(seed=episode["seed"])
        assert episode.get("drawn", {}) == pytest.approx(env.drawn, abs=1e-5)
        if episode["terminated"]:
            assert episode["margin"] < 0
        else:
            assert episode["cost"] == pytest.approx(env.task.cost(states[1:], efforts, goals[1:]).sum(), rel=1e-5)


def test_the_gap_orders_controllers_and_is_near_zero_for_one_that_is_optimal():
    gaps = {name: evaluate(CART, name, 2, duration=3, gap=True).summary["gap"].value for name in ("ilqr", "energy")}
    assert 0 <= gaps["ilqr"] < 0.002 and 0.1 < gaps["energy"] < 0.6
    noisy = {"sensor_noise": {"pole_angle": 0.02}, "action_delay": (1, 4), "randomize": {"pole_length": (0.4, 0.6)}}
    for options in (noisy, noisy | {"action_noise": 0.1}):
        assert 0.001 < evaluate(CART, "ilqr", 2, duration=3, gap=True, **options).summary["gap"].value < 5


def test_the_gap_serves_any_kind_of_action_and_episodes_that_end_early():
    report = evaluate(CART, lambda env: lambda observation: 2, 1, duration=2, gap=True, action="discrete")
    assert report.episodes[0]["terminated"] and report.episodes[0]["gap"] > 1


def test_a_users_metrics_are_summarised_and_saved(tmp_path):
    metrics = {"far $x$": farthest, "named": f"{__name__}:farthest", "never": lambda trajectory: None}
    report = evaluate(CART, "energy", 4, duration=1, metrics=metrics, trajectories=True)
    report.save(tmp_path / "report.json")
    loaded, expected = Report.load(tmp_path / "report.json"), list(map(farthest, report.trajectories))
    assert [episode["far $x$"] for episode in loaded.episodes] == expected and "far $x$" in str(loaded)
    assert loaded.summary["named"].value == pytest.approx(np.mean(expected)) and loaded.summary["never"].value is None
    for bad, cause in [({"cost": farthest}, "does not use"), ({"a": 3}, "function")]:
        with pytest.raises(ValueError, match=cause):
            evaluate(CART, "energy", 1, metrics=bad)
    with pytest.raises(ValueError, match="'a' must give one finite number"):
        evaluate(CART, "energy", 1, duration=0.1, metrics={"a": lambda trajectory: trajectory.rewards})


def test_pairing_shows_a_difference_that_the_separate_intervals_hide(tmp_path, capsys):
    better, worse = (evaluate(ARM, name, count, duration=1.5) for name, count in (("computed_torque", 40), ("pid", 45)))
    assert better.summary["cost"].high > worse.summary["cost"].low
    comparison = better.compare(worse)
    costs = [[episode["cost"] for episode in report.episodes[:40]] for report in (better, worse)]
    value, low, high = comparison.summary["cost"]
    assert high < 0 and value == pytest.approx(np.mean(np.subtract(*costs)))
    assert (low, high) == pytest.approx(tuple(stats.ttest_rel(*costs).confidence_interval()), abs=0.25 * (high - low))

    better.save(tmp_path / "a.json"), worse.save(tmp_path / "b.json")
    cli.main(["compare", str(tmp_path / "a.json"), str(tmp_path / "b.json"), "--plot", str(tmp_path / "pairs.png")])
    assert capsys.readouterr().out == f"{comparison}\n" and (tmp_path / "pairs.png").exists()
    for other, cause in [({"seed": 3}, "no episode in common"), ({"task": "track"}, "same task")]:
        with pytest.raises(ValueError, match=cause):
            better.compare(evaluate(ARM, "pid", 1, duration=0.1, **other))


def test_the_paired_and_the_large_samples_intervals_cover_the_truth(rng):
    rates = [intervals.rate_difference(rng.choice([-1, 0, 1], 50, p=[0.02, 0.9, 0.08])) for _ in range(300)]
    means = [intervals.mean(rng.exponential(2, 600)) for _ in range(300)]
    assert 0.93 < np.mean([low < 0.06 < high for _, low, high in rates]) < 1
    assert 0.92 < np.mean([low < 2 < high for _, low, high in means]) < 0.98
    assert intervals.rate_difference([0] * 20).high > 0.1


def test_a_new_kind_of_draw_or_of_push_replaces_a_runs():
    run = {"randomize": {"gravity": {"normal": [9, 1]}, "pole_mass": [1, 2]}, "push": {"force": 1, "rate": 2}}
    found = merged(run, {"randomize": {"gravity": {"choice": [3]}}, "push": {"at": [1]}})
    assert found == {"randomize": {"gravity": {"choice": [3]}, "pole_mass": [1, 2]}, "push": {"force": 1, "at": [1]}}
