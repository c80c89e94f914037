"""Forward and reverse derivatives against differences, and against each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from programs import SMOOTH, compiled, random_program, stacked
from support import ARM, CART, EXCAVATOR, random_efforts, random_states

from lagrange_envs import make_model, ops
from lagrange_envs.compiler.angles import keeping_sincos
from lagrange_envs.compiler.control import repeat
from lagrange_envs.compiler.derivatives import jvp, vjp
from lagrange_envs.compiler.graph import Graph
from lagrange_envs.compiler.schedule import reachable
from lagrange_envs.physics.formulas import Formulas
from lagrange_envs.physics.integrator import Timing

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def differences(function, x, direction, step=1e-6):
    """Central ones, and where a shorter step agrees with them, which it does not across a kink."""
    first, second = (
        (stacked(function(x + h * direction), x[0]) - stacked(function(x - h * direction), x[0])) / (2 * h)
        for h in (step, step / 3)
    )
    is_smooth = np.isclose(first, second, rtol=1e-6, atol=1e-7).all(axis=0)
    assert is_smooth.mean() > 0.9
    return first, is_smooth


@pytest.mark.parametrize("seed", range(30))
def test_both_derivatives_of_random_programs_match_differences(seed):
    program = random_program(seed, SMOOTH)
    x, direction, weights = np.random.default_rng(seed).normal(size=(3, 3, 101))

    def both(values):
        return [*jvp(program, values[:3], values[3:6])[1], *vjp(program, values[:3], values[6:])[1]]

    expected, is_smooth = differences(program, x, direction)
    assert np.abs(expected).max() > 0.1
    inputs = [*x, *direction, *weights]
    runs = [stacked(both(inputs), x[0]), *([compiled(both, 9, 6, (1, 8)[seed % 2])(inputs)] if seed < 14 else [])]
    for result in runs:
        slopes, gradient = result[:3], result[3:]
        assert_allclose(slopes[:, is_smooth], expected[:, is_smooth], rtol=1e-5, atol=1e-6)
        assert np.isfinite(gradient).all()
        assert_allclose((gradient * direction).sum(0), (slopes * weights).sum(0), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_derivatives_of_derivatives(seed):
    program = random_program(100 + seed, SMOOTH)
    x, direction, weights = np.random.default_rng(seed).normal(size=(3, 3, 51))

    def gradient(point, weights=tuple(weights)):
        return vjp(program, list(point), list(weights))[1]

    def slope(point, direction):
        return jvp(program, point, direction)[1]

    expected, is_smooth = differences(gradient, x, direction)
    forward_over_reverse = jvp(gradient, list(x), list(direction), list(weights))[1]
    reverse_over_forward = vjp(slope, list(x), list(weights), list(direction))[1]
    for result in (forward_over_reverse, reverse_over_forward):
        assert_allclose(stacked(result, x[0])[:, is_smooth], expected[:, is_smooth], rtol=1e-5, atol=1e-6)


def test_nested_derivatives_stay_apart():
    def inner(x):
        return x * jvp(lambda y: x + y, x, 1.0)[1]  # x · 1, not x · 2

    assert list(jvp(inner, 3.0, 1.0)) == [3, 1]


def test_comparisons_see_the_value_under_differentiation():
    x = np.array([0.0, 2.0])
    assert jvp(lambda x: ops.where(x == 0, 5 * x, x * x), x, 1.0)[1].tolist() == [5, 4]


def test_a_reverse_derivative_through_thousands_of_rounds():
    def gradient(values):
        return vjp(lambda x: [repeat(values[1], lambda y: y * x[0], 1.0)], values[:1], [1.0])[1]

    rounds = np.array([1.0, 2, 17, 5000, 3])
    assert_allclose(compiled(gradient, 2, 1)([np.full(5, 1.001), rounds])[0], rounds * 1.001 ** (rounds - 1))


@pytest.mark.parametrize("id", [CART, ARM, EXCAVATOR])
def test_the_steps_reverse_derivative_equals_linearize_at_stops_and_in_soil(id, rng):
    model = make_model(id)
    size = len(model.state_names)
    efforts = np.sign(random_efforts(model, rng, 256)) * 0.9 * model.effort_limits
    states = model.rollout(random_states(model, rng, 256), efforts[:, None].repeat(15, axis=1))[:, -1]
    weights, count = rng.normal(size=states.shape), size + efforts.shape[1]

    def gradient(values):
        p = model.equations.Params(*values[count + size :])
        formulas = Formulas(model.equations, p, Timing(model.dt, float(model.substeps), True))
        return vjp(lambda x: formulas.step(x[:size], x[size:]), values[:count], values[count : count + size])[1]

    inputs = np.hstack([states, efforts, weights, np.tile(model.values, (256, 1))]).T
    expected = np.einsum("ni,nij->jn", weights, np.concatenate(model.linearize(states, efforts), axis=-1))
    assert_allclose(compiled(gradient, len(inputs), count)(inputs), expected, rtol=1e-6, atol=1e-7)


def test_a_loop_that_carries_angles_is_reversed_once():
    def swing(angles):
        return repeat(3, lambda q: [keeping_sincos(q[0] * q[1]), keeping_sincos(q[1] + q[0])], angles)

    with Graph().recording() as graph:
        point = [keeping_sincos(graph.input(index)) for index in range(2)]
        gradient = vjp(lambda x: swing([keeping_sincos(each) for each in x]), point, [1.0, 1.0])[1]
    assert len({node.detail for node in reachable(gradient) if node.op == "result"}) == 2  # there and back
