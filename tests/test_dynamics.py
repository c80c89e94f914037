"""The equations, against MuJoCo, textbook formulas, SciPy and conservation laws."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from support import (
    ARM,
    CART,
    DOUBLE,
    EXCAVATOR,
    SYSTEMS,
    defaults,
    random_efforts,
    random_params,
    random_states,
    undamped,
    without_stops,
)

from benchmarks.mujoco_models import mujoco_model
from lagrange_envs import make_model

each_system = pytest.mark.parametrize("id", SYSTEMS)


def free(id):
    """No stops in reach and no soil."""
    return without_stops(id) | ({"bucket_width": 0} if id == EXCAVATOR else {})


def exact_step(model, state, effort):
    solution = solve_ivp(
        lambda _, x: model.derivative(x, effort), (0, model.dt), state, "LSODA", rtol=1e-12, atol=1e-13
    )
    return solution.y[:, -1]


@each_system
def test_agrees_with_mujoco(id, rng):
    for _ in range(5):
        model = make_model(id, random_params(id, rng))
        twin = mujoco_model(id, model.params)
        twin.opt.enableflags |= mujoco.mjtEnableBit.mjENBL_ENERGY
        data, n = mujoco.MjData(twin), twin.nv
        for state in random_states(model, rng, 10):
            q, qd, tau = state[:n], state[n:], rng.normal(size=n) * model.effort_limits.min()
            data.qpos, data.qvel, data.qfrc_applied = q, qd, tau
            mujoco.mj_forward(twin, data)
            mass, jacobian = np.empty((n, n)), np.empty((3, n))
            for column, unit in zip(mass, np.eye(n), strict=True):
                mujoco.mj_mulM(twin, data, column, unit)
            mujoco.mj_jacSite(twin, data, jacobian, None, 0)
            for ours, theirs in [
                (model.mass_matrix(q), mass),
                (model.coriolis_matrix(q, qd) @ qd + model.gravity_forces(q), data.qfrc_bias),
                (model.forward_dynamics(q, qd, tau), data.qacc),
                (model.energy(q, qd), data.energy.sum()),
                (model.tip_position(q), data.site_xpos[0, :2]),
                (model.tip_jacobian(q), jacobian[:2]),
            ]:
                assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9)


@each_system
def test_steps_agree_with_mujocos_rk4(id, rng):
    model = make_model(id, free(id), substeps=8)
    twin = mujoco_model(id, model.params, model.dt / 8)
    data, state, efforts = (
        mujoco.MjData(twin),
        random_states(model, rng, 1)[0],
        random_efforts(model, rng, 20),
    )
    data.qpos, data.qvel = np.split(state, 2)
    for effort in efforts:
        data.ctrl = effort
        mujoco.mj_step(twin, data, 8)
    assert_allclose(model.rollout(state, efforts)[-1], [*data.qpos, *data.qvel], rtol=1e-8, atol=1e-8)


def test_cart_satisfies_the_textbook_equations(rng):
    m1, m2, length, g = 1.3, 0.4, 0.7, 9.81
    model = make_model(CART, {"cart_mass": m1, "pole_mass": m2, "pole_length": length})
    states, force = random_states(model, rng, 50), rng.normal(size=(50, 1))
    (_, theta, _, spin), (_, _, ax, alpha) = states.T, model.derivative(states, force).T
    assert_allclose((m1 + m2) * ax - m2 * length * (alpha * np.cos(theta) - spin**2 * np.sin(theta)), force[:, 0])
    assert_allclose(length * alpha - ax * np.cos(theta) - g * np.sin(theta), 0, atol=1e-12)


def test_excavator_inertias_match_the_literature(rng):
    model = make_model(EXCAVATOR, random_params(EXCAVATOR, rng))
    p, q = model.params, random_states(model, rng, 50)[:, :3]
    a3, r3, r4 = p["stick_length"], p["stick_com_distance"], p["bucket_com_distance"]
    d44 = p["bucket_inertia"] + p["bucket_mass"] * r4**2
    swing = a3**2 + 2 * a3 * r4 * np.cos(q[:, 2] + p["bucket_com_angle"])
    assert_allclose(model.mass_matrix(q)[:, 2, 2], d44)
    assert_allclose(
        model.mass_matrix(q)[:, 1, 1],
        d44 + p["stick_inertia"] + p["stick_mass"] * r3**2 + p["bucket_mass"] * swing,
    )


@each_system
def test_mass_rate_minus_twice_coriolis_is_skew(id, rng):
    model = make_model(id, random_params(id, rng))
    q, qd = np.split(random_states(model, rng, 20), 2, axis=1)
    rate = (model.mass_matrix(q + 1e-6 * qd) - model.mass_matrix(q - 1e-6 * qd)) / 2e-6
    skew = rate - 2 * model.coriolis_matrix(q, qd)
    assert_allclose(skew, -skew.swapaxes(1, 2), atol=1e-7 * np.abs(rate).max())


@each_system
def test_inverse_dynamics_undoes_forward_dynamics(id, rng):
    model = make_model(id, random_params(id, rng))
    q, qd = np.split(random_states(model, rng, 20), 2, axis=1)
    tau = rng.normal(size=q.shape)
    assert_allclose(model.inverse_dynamics(q, qd, model.forward_dynamics(q, qd, tau)), tau, atol=1e-9)


@each_system
@pytest.mark.parametrize("continuous", [False, True])
def test_linearize_matches_central_differences(id, continuous, rng):
    model = make_model(id, {"ground_height": 0.3} if id == EXCAVATOR else None)  # half of these states are in soil
    states, efforts = random_states(model, rng, 21, margin=0.15), 0.9 * random_efforts(model, rng, 21)
    function, size = model.derivative if continuous else model.step, states.shape[1]
    point, scales = np.hstack([states, efforts]), np.array([*[1] * size, *model.effort_limits])
    nudges = 1e-6 * np.diag(scales)[:, None]
    ahead, behind = (function(*np.split(point + sign * nudges, [size], axis=-1)) for sign in (1, -1))
    jacobian = np.concatenate(model.linearize(states, efforts, continuous), axis=-1)
    assert_allclose(jacobian * scales, np.moveaxis(ahead - behind, 0, -1) / 2e-6, rtol=1e-5, atol=1e-6)


def test_linearize_at_an_effort_limit_is_that_of_the_unsaturated_side():
    model, state = make_model(CART), [0, 0.3, 0, 0]
    assert_allclose(model.linearize(state, [10])[1], model.linearize(state, [10 - 1e-9])[1], rtol=1e-6)
    assert not model.linearize(state, [11])[1].any()


@each_system
def test_rk4_is_of_fourth_order(id, rng):
    coarse = 32 if id == EXCAVATOR else 4
    models = [make_model(id, free(id), substeps=count) for count in (coarse, 2 * coarse)]
    states, efforts = random_states(models[0], rng, 5), random_efforts(models[0], rng, 5)
    exact = [exact_step(models[0], *pair) for pair in zip(states, efforts, strict=True)]
    first, second = (np.linalg.norm(model.step(states, efforts) - exact) for model in models)
    assert np.log2(first / second) == pytest.approx(4, abs=0.3)


@pytest.mark.parametrize(
    ("id", "params", "dt"),
    [
        *((id, {}, dt) for id in SYSTEMS for dt in (0.02, 0.2)),
        (CART, {"pole_length": 0.01}, 0.02),
        (CART, {"pole_damping": 30, "cart_damping": 1000}, 0.02),
        (CART, {"cart_max_force": 2000}, 0.02),
        (ARM, {"wrist_damping": 50}, 0.02),
        (EXCAVATOR, {"bucket_mass": 5, "bucket_inertia": 0.3}, 0.02),
    ],
)
def test_default_substeps_give_the_right_motion(id, params, dt, rng):
    model = make_model(id, free(id) | params, dt)
    states, efforts = random_states(make_model(id), rng, 10), random_efforts(model, rng, 10)
    for state, effort in zip(states, efforts, strict=True):
        exact = exact_step(model, state, effort)
        assert_allclose(model.step(state, effort), exact, atol=2e-3 * max(1, np.abs(exact).max()))


def test_a_fast_spin_gets_more_substeps():
    model, state = make_model(CART), [0, 1, 0, 400]
    assert_allclose(model.step(state, [0]), exact_step(model, state, [0]), rtol=2e-3, atol=0.05)


@pytest.mark.parametrize(
    ("id", "params"), [*((id, {}) for id in SYSTEMS), (CART, {"pole_length": 0.05}), (CART, {"pole_mass": 5})]
)
def test_energy_is_conserved_for_ten_seconds(id, params, rng):
    model = make_model(id, undamped(id) | without_stops(id) | params)
    starts = random_states(make_model(id), rng, 20, speed=1)
    q, qd = np.split(model.rollout(starts, np.zeros((500, len(model.effort_limits)))), 2, axis=-1)
    energy, potential = model.energy(q, qd), model.energy(q, 0 * qd)
    assert (np.ptp(energy, axis=1) < 1e-3 * np.ptp(potential, axis=1)).all()


@pytest.mark.parametrize("id", [CART, DOUBLE])
def test_angles_of_a_million_turns_stay_accurate(id, rng):
    model = make_model(id)
    q = rng.uniform(-1, 1, (1000, len(model.joint_limits))) * 2e6 * np.pi
    q[:, 0], q[:, 2:] = 0, 0
    length = sum(value for name, value in defaults(id).items() if name.endswith("length"))
    assert_allclose(model.tip_position(q), length * np.c_[-np.sin(q[:, 1]), np.cos(q[:, 1])], rtol=0, atol=1e-15)
