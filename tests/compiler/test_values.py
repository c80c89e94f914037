"""A graph computes what NumPy does, in each back end."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from programs import EXACT, SMOOTH, compiled, random_program, stacked

from lagrange_envs import ops
from lagrange_envs.compiler.angles import SMALL_TURN, TINY_TURN, turned
from lagrange_envs.compiler.backends.numpy import record_and_run
from lagrange_envs.compiler.control import repeat, when
from lagrange_envs.compiler.graph import Graph
from lagrange_envs.compiler.schedule import Schedule, digest

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SPECIAL = [0.0, 1.0, -1.0, 0.5, -2.25, 3.0, np.inf, -np.inf, np.nan]


@pytest.mark.parametrize("seed", range(24))
def test_random_programs_equal_numpy_on_infinities_and_masks(seed):
    program = random_program(seed, EXACT, size=8)
    x = np.random.default_rng(seed).choice(SPECIAL, (3, 203))
    expected = stacked(program(x), x[0])
    assert len(np.unique(expected)) > 2
    assert_array_equal(stacked(record_and_run(program, list(x)), x[0]), expected)
    assert_array_equal(compiled(program, 3, 3, width=(1, 4, 16)[seed % 3])(x), expected)


@pytest.mark.parametrize("seed", range(8))
def test_smooth_programs_round_alike_at_every_width_and_close_to_numpy(seed):
    program, x = random_program(seed, SMOOTH), np.random.default_rng(seed).normal(size=(3, 101))
    alone, together = (compiled(program, 3, 3, width)(x) for width in (1, 8))
    assert_array_equal(alone, together)
    assert_allclose(together, stacked(program(x), x[0]), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(("precision", "error", "largest"), [("float64", 4e-15, 1e7), ("float32", 3e-7, 100)])
def test_elementary_functions(precision, error, largest, rng):
    def functions(x):
        turns = [turned(x[0], x[1], reach) for reach in (SMALL_TURN, TINY_TURN)]
        return [*ops.sincos(x[0]), *(part for angle in turns for part in ops.sincos(angle))]

    sizes = [np.geomspace(1e-9, largest, 5000), np.geomspace(1e-4, 2, 5000)]
    x = (rng.choice([-1, 1], (2, 5000)) * rng.permuted(sizes, axis=1)).astype(precision).astype(float)
    results = compiled(functions, 2, 6, precision=precision)(x)
    assert_allclose(results[:2], functions(x)[:2], rtol=0, atol=error)
    near = np.abs(x[0]) < 1  # where the sum itself rounds little
    assert_allclose(results[2:, near], np.array(functions(x))[2:, near], rtol=0, atol=error)

    info = np.finfo(precision)
    x = np.array([*SPECIAL, info.smallest_subnormal, info.max, *np.geomspace(info.tiny, 1 / info.tiny, 999)], precision)
    roots_and_logs = compiled(lambda x: [ops.sqrt(x[0]), ops.log(x[0])], 1, 2, precision=precision)([x])
    assert_allclose(roots_and_logs, [np.sqrt(x.astype(float)), np.log(x.astype(float))], rtol=error)
    assert roots_and_logs[1, 0] == -math.inf


@pytest.mark.parametrize("precision", ["float64", "float32"])
def test_inverse_and_hyperbolic_functions_equal_numpy_down_to_the_sign_of_zero(precision, rng):
    def functions(x):
        y, x = x
        inverses = [ops.atan2(y, x), ops.atan2(-1.0, x), ops.atan(x), ops.asin(x), ops.acos(x)]
        return [*inverses, ops.tanh(x), ops.sinh(x), ops.cosh(x)]

    special = np.reshape(np.meshgrid(*[[*SPECIAL, -0.0, 1e30, -1e-6]] * 2), (2, -1))
    ordinary = rng.normal(size=(2, 20000)) * 10 ** rng.uniform(-3, 1, (2, 20000))
    y, x = np.hstack([special, ordinary]).astype(precision).astype(float)
    inverses = [np.arctan2(y, x), np.arctan2(-1, x), np.arctan(x), np.arcsin(x), np.arccos(x)]
    expected = np.array([*inverses, np.tanh(x), np.sinh(x), np.cosh(x)])
    results = compiled(functions, 2, 8, precision=precision)([y, x])
    assert_allclose(results, expected, rtol=4 * np.finfo(precision).eps)
    assert_array_equal(np.signbit(results[expected == 0]), np.signbit(expected[expected == 0]))


def test_a_division_by_a_constant_is_exact():
    x = 49.0 * np.arange(100)
    assert_array_equal(compiled(lambda x: [ops.floor(x[0] / 49)], 1, 1)([x])[0], np.arange(100))


def recorded(function):
    with Graph().recording() as graph:
        return function(graph.input("a"), graph.input("b"))


def test_equal_computations_are_one_node_and_trivial_ones_none():
    def function(a, b):
        return [1 * (a + 0) * b - 0 * b, a * b, ops.where(a > b, b, b), -(-b), b]  # noqa: B002

    first, second, *rest = recorded(function)
    assert first is second and all(each is rest[0] for each in rest)


def test_the_digest_follows_the_computation_alone():
    functions = [lambda a, b: a * b + 1, lambda a, b: [a - b, a * b + 1][1], lambda a, b: a * b + 2, lambda a, b: a + b]
    digests = [digest([recorded(function)]) for function in functions]
    assert digests[0] == digests[1] and len(set(digests)) == 3


def test_what_a_branch_alone_needs_runs_in_it_and_what_a_loop_keeps_runs_before_it():
    def function(a, b):
        root = ops.sqrt(a)
        return [when(a > b, lambda: root, b), repeat(b, lambda x: x * ops.exp(a), 1.0)]

    roots = recorded(function)
    assert [node.op for node in Schedule(roots).order(roots, ()) if node.op != "input"] == [
        "less",
        "when",
        "exp",
        "result",
    ]


@pytest.mark.parametrize(
    "function", [lambda a, b: max(a, b), lambda a, b: math.sin(a), lambda a, b: a**0.3, lambda a, b: a & b]
)
def test_what_cannot_be_recorded_says_what_to_use(function):
    with pytest.raises(TypeError, match=r"use lagrange_envs\.ops"):
        recorded(function)
