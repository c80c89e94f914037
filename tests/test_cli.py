"""The command line."""

import os
import subprocess
import sys

import pytest
from PIL import Image
from support import ARM, BUILT_IN, CART, DOUBLE, MINI

from lagrange_envs.cli import main
from lagrange_envs.evaluation import Report
from lagrange_envs.keywords import parse_keywords


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.mark.parametrize("id", [*BUILT_IN, MINI, f"double_pendulum_env:{DOUBLE}"])
def test_the_demo_solves_the_task_and_writes_an_animation(id, capsys):
    main(["demo", id, "--option", "render_size=[90, 60]"])
    assert capsys.readouterr().out.startswith("ilqr solved")
    with Image.open(f"{id.rpartition(':')[2]}.gif") as animation:
        assert animation.size == (90, 60) and animation.n_frames > 20


def test_describe_prints_the_reference_and_draws_the_diagram(capsys):
    main(["describe", f"double_pendulum_env:{DOUBLE}", "--diagram", "diagram.png"])
    text = capsys.readouterr().out
    assert all(part in text for part in ("`inner_mass`", "`angles` 2", "C₃₂ = ", "Worked example"))
    with Image.open("diagram.png") as diagram:
        assert diagram.size == (900, 600)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["demo", "CartPendulum"], "Did you mean 'CartPendulum-v0'"),
        (["demo", ARM, "--controller", "energy"], "needs one free pole"),
        (["demo", "--out", "missing/demo.gif"], "Cannot write"),
        (["demo", "--out", "demo.mp4"], ".gif"),
        (["demo", "--option", "dt"], "KEY=VALUE"),
        (["demo", "--option", "render_size=[90, 60"], "as TOML"),
        (["demo", "--seed=-1"], "seed must be"),
        (["demo", "--option", "duration=inf"], "shorten duration"),
        (["describe", f"nowhere:{CART}"], "No module named 'nowhere'"),
        (["derive", "absent.py"], "No such file"),
    ],
)
def test_an_error_is_one_line_and_writes_nothing(arguments, message, tmp_path):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert message in stopped.value.code and "\n" not in stopped.value.code
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "text", ["run/policy.npz", "../my run/θ.npz", r"C:\runs\new.npz", "2027-01-04", "1#2.npz", "my_system:Id-v0", "a=b"]
)
def test_a_path_needs_no_quotes(text):
    assert parse_keywords([f"policy={text}"]) == {"policy": text}


def test_other_values_are_toml():
    words = ["a.b=1e3", "a.c=-inf", "d=true", "e='3'", "f=[1, 2]", "g={h=1}"]
    assert parse_keywords(words) == {"a": {"b": 1e3, "c": -1e999}, "d": True, "e": "3", "f": [1, 2], "g": {"h": 1}}


def test_the_report_is_written_although_nobody_reads_the_output():
    reader, writer = os.pipe()
    os.close(reader)
    words = ["evaluate", CART, "--controller=lqr", "--episodes=2", "--option=duration=0.1", "--json=report.json"]
    result = subprocess.run([sys.executable, "-um", "lagrange_envs", *words], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr, len(Report.load("report.json").episodes)) == (0, b"", 2)


def test_a_slip_in_a_description_is_one_line_that_says_where(tmp_path):
    (tmp_path / "mine.py").write_text("import sympy\nmechanism = Mechanizm()\n")
    with pytest.raises(SystemExit, match=r"mine\.py, line 2: NameError"):
        main(["derive", "mine.py"])


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sympy", None)
    monkeypatch.delitem(sys.modules, "lagrange_envs.derivation", raising=False)
    with pytest.raises(SystemExit, match=r"\[derive\]"):
        main(["derive"])
