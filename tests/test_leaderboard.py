"""A small leaderboard, with a user's entrant."""

import numpy as np
import pytest

from benchmarks.leaderboard import compete, publish
from benchmarks.leaderboard.__main__ import main

MINE = "_idle | $\\x$ <b>"


def idle(env):
    return lambda observation: np.zeros(env.action_space.shape)


@pytest.fixture(scope="module")
def results():
    return compete({MINE: idle}, ["cart swingup"], ["energy", "pid"], episodes=3, optimised=2, robustness_episodes=1)


def test_entrants_play_the_same_episodes_and_the_unfit_sit_out(results):
    nominal = results["cart swingup"].nominal
    assert list(nominal) == ["energy", MINE]
    first, second = ([each.states[0] for each in report.trajectories] for report in nominal.values())
    np.testing.assert_array_equal(first, second)


def test_the_best_known_cost_is_below_every_entrants(results):
    gaps = results["cart swingup"].gaps
    assert len(gaps["energy"]) == 2 and (gaps["energy"] > 0.02).all() and (gaps[MINE] > gaps["energy"]).all()


def test_each_difficulty_starts_from_the_nominal_episodes(results):
    sweeps = results["cart swingup"].robustness.values()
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
