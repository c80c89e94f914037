"""A small leaderboard, with a user's entrant."""

import numpy as np
import pytest

from benchmarks.leaderboard import compete, publish
from benchmarks.leaderboard.__main__ import main
from lagrange_envs import cli
from lagrange_envs.evaluation import Report

MINE = "_idle | $\\x$ <b>"


def idle(env):
    return lambda observation: np.zeros(env.action_space.shape)


@pytest.fixture(scope="module")
def results():
    return compete({MINE: idle}, ["cart swingup"], ["energy", "pid"], episodes=3, optimised=2, robustness_episodes=1)


def test_entrants_play_the_same_episodes_and_the_unfit_sit_out(results):
    reports = results.standings["cart swingup"].reports
    assert list(reports) == ["energy", MINE]
    assert reports["energy"].compare(reports[MINE]).seeds == [1_000_000, 1_000_001, 1_000_002]


def test_the_best_known_cost_is_below_every_entrants(results):
    gaps = results.standings["cart swingup"].gaps
    assert len(gaps["energy"]) == 2 and (gaps["energy"] > 0.02).all() and (gaps[MINE] > gaps["energy"]).all()


def test_each_difficulty_starts_from_the_nominal_episodes(results):
    sweeps = results.sweeps["cart swingup"].rates.values()
    assert [(len(sweep[MINE]), sweep["energy"][0].value, sweep[MINE][0].value) for sweep in sweeps] == [(4, 1, 0)] * 4


def test_publishing_replaces_only_its_own_part_and_keeps_names_as_text(results, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("before\n<!-- leaderboard -->\nstale\n<!-- /leaderboard -->\nafter\n")
    publish(results, page)
    text = page.read_text("utf-8")
    assert text.startswith("before\n") and text.endswith("after\n") and "stale" not in text
    assert r"\_idle \| \$\\x\$ \<b\>" in text
    assert sorted(path.name for path in (tmp_path / "images").iterdir()) == ["page_gaps.png", "page_robustness.png"]


def test_the_command_adds_an_entrant_and_spares_other_files(tmp_path):
    page = tmp_path / "mine.md"
    words = [str(page), "--entrant", f"{__name__}:idle", "--tasks", "cart swingup", "--shipped", "--episodes", "1"]
    main([*words, "--robustness-episodes", "0"])
    assert "| idle" in page.read_text("utf-8")
    page.write_text("my notes")
    with pytest.raises(SystemExit):
        main(words)
    assert page.read_text() == "my notes"


def test_the_wheels_command_writes_a_row_for_each_entrant_and_a_column_for_each_event(tmp_path, capsys):
    words = ["leaderboard", "--entrant", f"{__name__}:idle", "--shipped", "energy", "ilqr", "--episodes", "2"]
    words += ["--tasks", "cart short_rail", "CartPendulum-v0 balance", "--optimised", "1", "--out"]
    cli.main([*words, str(tmp_path / "new/board")])
    rows = [line.replace(" ", "") for line in capsys.readouterr().out.splitlines() if line.startswith("| ")]
    assert [row.split("(")[0] for row in rows[:4]] == [
        "|scenarios|cartshort_rail|",
        "|energy|0",
        "|ilqr|100",
        "|idle|0",
    ]
    assert rows[4:7] == ["|tasks|CartPendulum-v0balance|", "|energy|100(1.00)|", "|ilqr|100(1.00)|"]
    assert Report.load(tmp_path / "new/board/reports/cart-short_rail/idle.json").options == {"scenario": "short_rail"}
    with pytest.raises(SystemExit, match="holds other files"):
        cli.main([*words, str(tmp_path / "new")])
    with pytest.raises(SystemExit, match="Did you mean 'short_rail'"):
        cli.main(["leaderboard", "--tasks", "cart shortrail", "--out", str(tmp_path / "new/board")])
