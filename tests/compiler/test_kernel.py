"""A kernel touches only what it was made for, and its cache can be trusted."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lagrange_envs.compiler.arguments import Array, Chosen, Slot, Usual, WrongArgument
from lagrange_envs.compiler.backends.numba import cache
from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.kernel import Kernel
from lagrange_envs.compiler.table import Layout, Table

STATE = Layout.like({"total": [0.0, 0.0], "count": 0, "is_odd": False}, "float64", 4)


def accumulate(state, x, y):
    total = [state["total"][1] + x[0], state["total"][0] + x[2]]
    fields = {"total": total, "count": state["count"] + 1, "is_odd": ~state["is_odd"]}
    return {"state": fields, "y": total[0], "report": {2: x[1] > 100}}


def bound(count, **more):
    table = Table(STATE, count, {"total": np.arange(2.0 * count).reshape(count, 2)})
    arguments = {"state": STATE, "x": Array(3, ("float32", "int64")), "y": Array(), **more}
    return table, Kernel("test", accumulate, arguments, 4).bind({"state": table})


@pytest.mark.parametrize("count", [1, 4, 7, 1001])
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_rows_and_tables_are_read_and_written_up_to_their_end_only(count, dtype):
    (table, call), x, y = bound(count), np.arange(3 * count, dtype=dtype).reshape(count, 3), np.full(count + 8, -1.0)
    before = table.read("total")
    assert call(count, 0, x=x, y=y[:count]) == (2 if count > 34 else 0)
    assert_array_equal(table.read("total"), before[:, ::-1] + x[:, ::2])
    assert_array_equal(y, [*table.read("total")[:, 0], *[-1] * 8])
    assert (table.read("count") == 1).all() and table.read("is_odd").all()


def test_only_the_chosen_envs_are_served():
    (table, call), y = bound(11, chosen=Chosen()), np.zeros(11)
    call(11, 5, chosen=np.array([10, 0, 3, 4, 7]), x=np.ones((11, 3), np.float32), y=y)
    assert np.flatnonzero(table.read("count")).tolist() == np.flatnonzero(y).tolist() == [0, 3, 4, 7, 10]
    assert table.blocks["count"][-1].tolist() == [0, 0, 1, 1]  # the padding follows the last env


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "wrong",
    [
        {"x": np.ones((6, 3), np.float32)},
        {"x": np.ones((3, 7), np.float32)},
        {"x": np.ones(21, np.float32)},
        {"x": np.ones((7, 3))},
        {"x": np.ones((7, 3), ">f4")},
        {"x": np.ones((7, 6), np.float32)[:, ::2]},
        {"x": np.ma.ones((7, 3), np.float32)},
        {"x": [[1.0] * 3] * 7},
        {"y": None},
        {"y": read_only(np.zeros(7))},
        {"y": np.zeros(60, np.uint8)[1:57].view(float)},
    ],
)
def test_a_wrong_array_is_refused_by_name_before_anything_changes(wrong):
    table, call = bound(7)
    with pytest.raises(WrongArgument, match=f"^{next(iter(wrong))} must be"):
        call(7, 0, **{"x": np.ones((7, 3), np.float32), "y": np.zeros(7)} | wrong)
    assert not table.read("count").any()


def test_wrong_names_counts_and_tables_are_refused():
    _, call = bound(7)
    with pytest.raises(TypeError, match="'y'"):
        call(7, 0, x=np.ones((7, 3), np.float32))
    with pytest.raises(WrongArgument, match="do not hold 9"):
        call(9, 0, x=np.ones((9, 3), np.float32), y=np.zeros(9))
    kernel = Kernel("test", accumulate, {"state": STATE, "x": Array(3), "y": Array()}, 4)
    with pytest.raises(ValueError, match="another layout of state"):
        kernel.bind({"state": Table(Layout.like({"total": 0.0}, "float64", 4), 7, {})})


@pytest.mark.parametrize("is_on", [False, True])
@pytest.mark.parametrize("scale", [2.0, np.linspace(1, 3, 203)], ids=["shared", "own"])
def test_the_usual_case_changes_no_result(is_on, scale, rng):
    layouts = {
        "gains": Layout.like({"scale": 0.0}, "float64", 4),
        "settings": Layout.like({"is_on": False}, "float64", None),
    }

    def function(gains, settings, x):
        scaled = when(settings["is_on"], lambda: x + 1, x) * gains["scale"]
        return {"x": when(scaled > 4, lambda: -scaled, scaled, likely=False)}

    usual = Usual(("gains",), ((Slot("settings", "is_on"), False),))
    tables = {
        "gains": Table(layouts["gains"], 203, {"scale": scale}),
        "settings": Table(layouts["settings"], 1, {"is_on": is_on}),
    }
    x = rng.normal(size=203)
    scaled = (x + is_on) * scale
    Kernel("test", function, layouts | {"x": Array()}, 4, usual=usual).bind(tables)(203, 0, x=x)
    assert (scaled > 4).any()
    assert_array_equal(x, np.where(scaled > 4, -scaled, scaled))


def test_the_cache_is_bounded_and_keeps_what_was_used_last(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_ENTRIES", 3)
    for name in ("kept", "first", "second", "kept", "third"):
        cache.compile_cached(one, "int64()", f"{name}_entry")
    names = {path.name.split(".")[1].partition("_")[0] for path in tmp_path.rglob("*.*") if path.is_file()}
    assert names == {"kept", "second", "third"}


def one():
    return 1
