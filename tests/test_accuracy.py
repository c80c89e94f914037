"""Default steps against converged ones, SciPy with events, and the conservation of energy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from own_systems import PREAMBLE
from support import ARM, CART, EXCAVATOR, make

from benchmarks.accuracy import hard_steps, random_steps, rate_errors
from benchmarks.scipy_reference import exact_step
from lagrange_envs import make_model


def test_the_arm_strikes_its_stop_at_the_right_moment():
    model, state, effort = make_model(ARM), [4.498, 0.486, 0.366, 0.875, 1.232, 9.828], np.array([5.8, 16.1, 2.3])
    assert model.step(state, effort)[5] == pytest.approx(6.069, abs=1e-3)
    assert_allclose(model.step(state, effort), exact_step(model, state, effort), atol=1e-3)


@pytest.mark.parametrize(("id", "usual", "of_reference"), [(ARM, 0.01, 1e-6), (EXCAVATOR, 0.03, 5e-3)])
def test_steps_under_random_actions(id, usual, of_reference):
    states, efforts, reached = random_steps(id, {}, 100, 200)
    converged = make_model(id, substeps=500).step(states, efforts)
    assert (np.quantile(rate_errors(reached, converged), [0.99, 0.999]) < [usual, 0.1]).all()
    for index in hard_steps(id, states, converged, 6):
        assert rate_errors(converged[index], exact_step(make_model(id), states[index], efforts[index])) < of_reference


def test_a_joint_that_would_be_back_by_the_end_of_a_substep_still_meets_its_stop():
    model, effort = make_model(ARM, {"gravity": 0}), np.array([0.0, -40, 0])
    state = [0, 0.5 - 1e-4, 1, 0, 0.1, 0]  # unstopped, it would go 0.1 mm further and turn round after 4 ms
    unstopped = make_model(ARM, {"gravity": 0, "slide_max": 1}).step(state, effort)
    assert rate_errors(unstopped, exact_step(model, state, effort)) > 0.03
    assert_allclose(model.step(state, effort), exact_step(model, state, effort), atol=1e-4)


def test_linearize_through_an_impact_matches_central_differences():
    model = make_model(ARM)
    point = np.array([4.498, 0.486, 0.366, 0.875, 1.232, 9.828, 5.8, 16.1, 2.3])
    ahead, behind = (model.step(*np.split(point + sign * 1e-7 * np.eye(9), [6], axis=1)) for sign in (1, -1))
    assert_allclose(np.hstack(model.linearize(point[:6], point[6:])), (ahead - behind).T / 2e-7, atol=1e-6)


def test_linearize_stays_moderate_for_a_joint_that_barely_moves_into_its_stop():
    states = [[0.3, 0.5 - gap, 1, 2, rate, 0] for gap in (0, 1e-16, 1e-12) for rate in (0, 1e-17, 1e-9, -1e-9)]
    assert np.abs(make_model(ARM).linearize(states, [0, 40, 0])[0]).max() < 100


def test_gentle_motion_takes_no_more_than_the_least_substeps(rng):
    for id, stops in ((CART, {}), (ARM, {"slide_min": -1, "slide_max": 1})):
        model = make_model(id, stops)
        states = rng.uniform(-0.4, 0.4, (200, len(model.state_names)))
        efforts = rng.uniform(-0.5, 0.5, (200, len(model.effort_limits))) * model.effort_limits
        fixed = make_model(id, stops, substeps=model.substeps)
        assert np.array_equal(model.step(states, efforts), fixed.step(states, efforts))


BEAD = """
x = m.slide("bead")
m.tip = point(x, 0.45 * sp.sin(3 * x))
m.body("bead", mass=1, com=m.tip)
"""
BUMPERS = """
x = m.slide("block", travel=(-0.1, 0.1))
m.tip = point(x, 0)
m.body("block", mass=m.parameter("mass", 1, "kg"), com=m.tip)
squeeze = sp.Max(sp.Abs(x) - m.parameter("gap", 0.5, "m"), 0)
m.add_energy(potential=m.parameter("stiffness", 1e4, "N/m") * squeeze**2 / 2)
"""
COMET = """
r, angle = m.slide("radius", travel=(0.5, 2)), m.hinge("orbit")
m.tip = r * direction(angle)
m.add_energy(kinetic=(m.rate(r) ** 2 + (r * m.rate(angle)) ** 2) / 2, potential=-10 / r)
"""
WHIP = """
first, second = m.hinge("first"), m.hinge("second")
m.tip = direction(first) + 0.3 * direction(first + second)
m.body("heavy", mass=1, com=direction(first))
m.body("light", mass=m.parameter("mass", 5, "kg"), com=m.tip)
"""


@pytest.mark.parametrize(
    ("description", "runs"),
    [
        (BEAD, [({}, [0, 5]), ({}, [0, 20]), ({}, [0.4, 0])]),
        (
            BUMPERS,
            [
                ({}, [0, 2]),
                ({"stiffness": 1e7}, [0, 2]),
                ({"gap": 0.11, "stiffness": 1e6}, [0, 30]),
                ({"mass": 1e-9, "stiffness": 1e-5, "gap": 5e-4}, [0, 2e-3]),
            ],
        ),
        (COMET, [({}, [1, 0, 0, 1]), ({}, [1, 0, 0, 0.3])]),
        (WHIP, [({}, [1.5, 0.2, 0, 0]), ({"mass": 0.01}, [1.5, 3, 4, 0]), ({"mass": 50}, [1, 1, 0, 0])]),
    ],
    ids=["bead", "bumpers", "comet", "whip"],
)
def test_a_conservative_system_keeps_its_energy_for_ten_seconds(build, description, runs):
    id = build(description, header=PREAMBLE)
    for params, state in runs:
        for dt in (0.02, 0.1):
            model = make_model(id, params, dt)
            q, qd = np.split(model.rollout(state, np.zeros((round(10 / dt), 0))), 2, axis=1)
            energy = model.energy(q, qd)
            assert np.abs(energy - energy[0]).max() < 0.01 * (energy - model.energy(q, 0 * qd)).max(), (params, dt)


def test_a_gear_with_backlash_meets_the_right_one_of_two_close_stops(build, rng):
    description = """
    motor, play = m.hinge("motor", max_effort=1), m.hinge("play", stops=(-1e-3, 1e-3))
    m.tip = direction(motor + play)
    m.add_energy(kinetic=0.002 * m.rate(motor) ** 2 + 0.02 * (m.rate(motor) + m.rate(play)) ** 2)
    """
    id = build(description, header=PREAMBLE)
    states, efforts = rng.uniform(-1, 1, (2000, 4)) * [1, 1e-3, 1, 0.3], rng.uniform(-1, 1, (2000, 1))
    reached = make_model(id).step(states, efforts)
    # The stops act between the two, so their common centre of inertia moves as if there were none.
    place, rate = states[:, :2] @ [1, 10 / 11], states[:, 2:] @ [1, 10 / 11]
    assert_allclose(reached[:, :2] @ [1, 10 / 11], place + 0.02 * rate + efforts[:, 0] / 0.044 * 2e-4, atol=3e-4)


def test_a_force_that_jumps_takes_bounded_work_and_stays_close(build):
    model = make_model(build("m.body('block', mass=1, com=m.tip)\nm.add_energy(potential=5 * sp.Abs(x))"))
    assert_allclose(model.rollout([0, 0], np.full((3, 1), 0.5)), 0, atol=1e-3)


def test_an_env_and_its_model_agree_to_the_bit_with_an_undriven_joint(build, rng):
    description = """
    first, second = m.hinge("first", max_effort=5), m.hinge("second")
    m.tip = direction(first) + direction(first + second)
    m.body("elbow", mass=1, com=direction(first))
    m.body("hand", mass=1, com=m.tip)
    """
    env = make(build(description, header=PREAMBLE), action="effort")
    env.reset(seed=0)
    for effort in rng.uniform(-5, 5, (50, 1)):
        expected = env.model.step(env.state, effort)
        env.step(effort)
        assert env.state.tolist() == expected.tolist()


def test_a_motion_that_blows_up_ends_in_an_error(build):
    id = build("m.body('block', mass=1, com=m.tip)\nm.add_energy(potential=-sp.exp(x))")
    with pytest.raises(ValueError, match="diverged"):
        make_model(id).step([700, 0], [0])
