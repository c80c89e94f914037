"""Stops and soil."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.optimize import nnls
from support import ARM, EXCAVATOR, random_efforts, random_states, undamped, without_stops

from lagrange_envs import make_model

CORNERS = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
STIFF_SOIL = {"soil_cohesion": 45e3}
CASES = [
    (ARM, {}),
    (ARM, {"slide_angle": np.pi / 2}),
    (EXCAVATOR, {"bucket_width": 0}),
    (EXCAVATOR, STIFF_SOIL),
]


def energy_gains(model, states, efforts):
    """For each step, the rise in energy less the actuators' work."""
    q, qd = np.split(states, 2, axis=-1)
    return np.diff(model.energy(q, qd)) - (efforts * np.diff(q, axis=-2)).sum(axis=-1)


@pytest.mark.parametrize(("id", "params"), CASES)
def test_bang_bang_passes_no_stop_and_gains_no_energy(id, params, rng):
    model = make_model(id, params)
    efforts = np.sign(random_efforts(model, rng, 100, 12)).repeat(25, axis=1) * model.effort_limits
    states = model.rollout(random_states(model, rng, 100), efforts)
    q, (low, high) = states[..., :3], model.joint_limits.T
    assert ((low <= q) & (q <= high)).all()
    assert (q == low).any() and (q == high).any()
    assert energy_gains(model, states, efforts).max() < 1e-6 * model.effort_limits.max()


@pytest.mark.parametrize(("id", "params"), CASES)
def test_undamped_impacts_and_resting_add_no_energy(id, params, rng):
    model = make_model(id, undamped(id) | ({"bucket_width": 0.4} if params == STIFF_SOIL else {}) | params)
    q, qd = np.split(model.rollout(random_states(model, rng, 100), np.zeros((500, 3))), 2, axis=-1)
    energy = model.energy(q, qd)
    assert (energy - np.minimum.accumulate(energy, axis=1)).max() < 2e-4 * np.ptp(model.energy(q, 0 * qd))


@pytest.mark.parametrize("params", [{"bucket_width": 0}, STIFF_SOIL])
def test_full_effort_into_every_corner_ends_without_chatter(params, rng):
    model = make_model(EXCAVATOR, params)
    efforts = np.broadcast_to((CORNERS * model.effort_limits)[:, None], (8, 1000, 3))
    states = model.rollout(random_states(model, rng, 5)[:, None], efforts)
    rates = states[..., -100:, 3:]
    assert np.abs(np.diff(rates, 2, axis=-2)).max() < 1e-5
    if params != STIFF_SOIL:
        assert not rates.any()
        assert (states[..., -1, :3] == np.where(CORNERS > 0, *model.joint_limits.T[::-1])).all()


@pytest.mark.parametrize("id", [ARM, EXCAVATOR])
def test_impacts_match_the_least_squares_impulse(id, rng):
    model = make_model(id, undamped(id) | {"gravity": 0}, dt=1e-6)
    stopped = np.isfinite(model.joint_limits[:, 0])
    for state, corner in zip(random_states(model, rng, 40), itertools.cycle(CORNERS)):
        q, qd = np.where(stopped, np.where(corner > 0, *model.joint_limits.T[::-1]), state[:3]), state[3:]
        # An inelastic impact leaves the least kinetic energy that pushing impulses can.
        root, normals = np.linalg.cholesky(model.mass_matrix(q)), np.diag(-corner)[:, stopped]
        impulses, _ = nnls(np.linalg.solve(root, normals), -root.T @ qd)
        expected = qd + np.linalg.solve(root @ root.T, normals @ impulses)
        assert_allclose(model.step([*q, *qd], np.zeros(3))[3:], expected, atol=1e-4)


def test_a_spinning_arm_keeps_its_angular_momentum_through_the_impact():
    model = make_model(ARM, undamped(ARM) | {"gravity": 0, "slide_angle": 0.7})
    q, qd = np.split(model.rollout([0, 0.05, 0.5, 5, 0, 0], np.zeros((150, 3))), 2, axis=-1)
    momentum = (model.mass_matrix(q) @ qd[..., None])[:, 0, 0]
    assert q[-1, 1] == 0.5
    assert_allclose(momentum, momentum[0], rtol=1e-3)


def test_a_resting_slide_moves_as_if_locked_and_leaves_when_pulled():
    model, moving = make_model(ARM), [0, 2]
    state, effort = np.array([-1.0, 0.5, 0.4, 0.5, 0, -1]), np.array([5.0, 30, 0.5])

    def locked(_, x):
        force = effort - model.inverse_dynamics(x[:3], x[3:], np.zeros(3))
        first, last = np.linalg.solve(model.mass_matrix(x[:3])[np.ix_(moving, moving)], force[moving])
        return [*x[3:], first, 0, last]

    exact = solve_ivp(locked, (0, 1), state, rtol=1e-10, atol=1e-10).y[:, -1]
    assert_allclose(model.rollout(state, [effort] * 50)[-1], exact, atol=1e-4)
    assert model.step(state, [5, -40, 0.5])[1] < 0.5
    assert not model.linearize(state, effort)[1][[1, 4]].any()


def test_contact_forces_are_rankines_against_the_motion(rng):
    model = make_model(EXCAVATOR)
    q, qd = np.split(random_states(model, rng, 500), 2, axis=1)
    depth, k = (-0.957 - model.tip_position(q)[:, 1]).clip(0), np.tan(np.pi / 4 + 0.3) ** 2
    size = 0.4 * (0.5 * 1750 * 9.81 * depth**2 * k + 2 * 2000 * depth * np.sqrt(k))
    jacobian = model.tip_jacobian(q)
    velocity = np.einsum("nij,nj->ni", jacobian, qd)
    force = -size[:, None] * velocity / np.linalg.norm(velocity, axis=1, keepdims=True)
    assert 50 < (depth > 0).sum() < 450
    assert_allclose(model.contact_forces(q, qd), np.einsum("nij,ni->nj", jacobian, force), atol=1e-8)
    assert not make_model(ARM).contact_forces(q, qd).any()


def test_dragging_through_soil_matches_scipy():
    model = make_model(EXCAVATOR, without_stops(EXCAVATOR))
    state, effort = np.array([0.1, -1.0, -0.6, 0, -0.3, 0]), np.array([3000.0, -4000, -1200])

    def derivative(_, x):
        return [*x[3:], *model.forward_dynamics(x[:3], x[3:], effort + model.contact_forces(x[:3], x[3:]))]

    exact = solve_ivp(derivative, (0, 0.5), state, "LSODA", rtol=1e-9, atol=1e-9).y[:, -1]
    in_air = make_model(EXCAVATOR, {"bucket_width": 0}).rollout(state, [effort] * 25)[-1]
    assert np.abs(in_air - exact)[:3].max() > 0.1
    assert_allclose(model.rollout(state, [effort] * 25)[-1], exact, atol=5e-3)


def test_soil_is_absent_above_ground_and_holds_a_buried_tip_still(rng):
    model, airless = make_model(EXCAVATOR, STIFF_SOIL), make_model(EXCAVATOR, {"bucket_width": 0})
    states = random_states(model, rng, 200)
    states = states[model.tip_position(states[:, :3])[:, 1] > -0.7]
    assert np.array_equal(model.step(states, [0, 0, 0]), airless.step(states, [0, 0, 0]))
    tips = model.tip_position(model.rollout([-0.1, -1.0, -0.6, 0, 0, 0], np.zeros((250, 3)))[:, :3])
    assert np.abs(tips - tips[0]).max() < 1e-3


@pytest.mark.parametrize("cohesion", [2000, 45e3])
def test_soil_does_no_positive_work(cohesion, rng):
    """With no damping and no stops, soil is all that can change the energy beyond the actuators' work."""
    params = undamped(EXCAVATOR) | without_stops(EXCAVATOR) | {"bucket_width": 0.4, "soil_cohesion": cohesion}
    model = make_model(EXCAVATOR, params | {"ground_height": 4.0}, dt=0.0025)
    efforts = 0.2 * random_efforts(model, rng, 200, 50).repeat(4, axis=1)
    gains = energy_gains(model, model.rollout(random_states(model, rng, 200, speed=1), efforts), efforts)
    assert gains.max() < 1e-4 * -gains.min()
