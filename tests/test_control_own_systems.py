"""Controllers and the filter where q = 0 is not the goal, or not valid, and where a whole turn matters."""

import math

import gymnasium as gym
import numpy as np
import pytest
from own_systems import PREAMBLE, Still
from scipy.linalg import solve_discrete_are
from scipy.optimize import minimize_scalar
from support import CART, make

from lagrange_envs import System, evaluate, ops
from lagrange_envs.control import ExtendedKalmanFilter, Filtered, make_controller
from lagrange_envs.envs.single import LagrangeEnv
from lagrange_envs.systems.cart_pendulum import equations as cart
from lagrange_envs.systems.cart_pendulum.tasks import SwingUp
from lagrange_envs.tasks import Reach, Start, away_from_upright

PENDULUM = """
a = m.hinge("a", max_effort=m.parameter("torque", 50, "N m"), damping=0.1, {})
m.tip = direction(a - sp.pi / 2)
m.body("bob", mass=1, com=m.tip)
"""
PENDUBOT = """
a, b = m.hinge("a", max_effort=10), m.hinge("b")
elbow = 0.3 * direction(a - sp.pi / 2)
m.tip = elbow + 0.3 * direction(a + b - sp.pi / 2)
m.body("upper", mass=0.5, com=elbow)
m.body("lower", mass=0.5, com=m.tip)
"""
TWO_POLES = """
x = m.slide("cart", max_effort=20)
m.body("cart", mass=1, com=point(x, 0))
for name in "ab":
    m.tip = point(x, 0) + m.parameter(name + "_length", 0.3, "m") * direction(m.hinge(name) + sp.pi / 2)
    m.body(name, mass=0.1, com=m.tip)
"""
ROBOT = """
wheel, lean = m.hinge("wheel", max_effort=1), m.hinge("lean")
axle = point(-0.05 * (wheel + lean), 0.05)
m.tip = axle + 0.2 * direction(lean + sp.pi / 2)
m.body("wheel", mass=0.3, com=axle, inertia=4e-4, angle=wheel + lean)
m.body("trunk", mass=1, com=m.tip, inertia=0.01, angle=lean)
"""
SHAFT = """
a, b = m.hinge("a", max_effort=1), m.hinge("b")
m.tip = direction(b)
m.add_energy(kinetic=0.01 * (m.rate(a) ** 2 + m.rate(b) ** 2) / 2, potential=5 * (a - b) ** 2 / 2)
"""
CRANE = """
x, rope = m.slide("trolley", max_effort=50), m.slide("hoist", max_effort=50, stops=(0.5, 2))
m.tip = point(x, 0) + rope * direction(m.hinge("swing") - sp.pi / 2)
m.body("trolley", mass=2, com=point(x, 0))
m.body("load", mass=3, com=m.tip)
"""
SHAFT_CIRCLES = ["a_cos", "a_sin", "b_cos", "b_sin"]


def wanting(position):
    """A task whose main residual is `position(now)`."""

    class Wanting(Still):
        cost_weights = {"position": 1.0, "velocity": 0.01, "effort": 0.01}  # noqa: RUF012

        def residuals(self, now):
            return {"position": position(now), "velocity": now.qd, "effort": now.effort}

        def error(self, now):
            return ops.norm(position(now))

    return Wanting


def on_the_cart(task, **options):
    return LagrangeEnv(System(cart, {"task": task}), **options)


def end_of(env, name, start, seconds=8, goal=None, **keywords):
    controller, (observation, _) = (
        make_controller(name, env, **keywords),
        env.reset(options={"state": start, "goal": goal}),
    )
    for _ in range(round(seconds / env.dt)):
        observation = env.step(controller(observation))[0]
    return env.state


def test_the_carts_gain_solves_the_riccati_equation_of_its_weights():
    env = make(CART)
    (a, b), w = env.model.linearize(np.zeros(4), [0]), env.options.cost_weights
    q = np.diag([w["position"], w["angle"], w["cart_velocity"], w["pole_velocity"]])
    r = np.diag(w["effort"] / env.model.effort_limits**2)
    value = solve_discrete_are(a, b, q, r)
    expected = np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a)
    np.testing.assert_allclose(make_controller("lqr", env).gain[0], expected, rtol=1e-5)


@pytest.mark.parametrize(("name", "angle"), [("lqr", 0.05), ("energy", 3.0)])
def test_the_cart_parks_where_the_task_wants(name, angle):
    class Aside(SwingUp):
        def residuals(self, now):
            return {**super().residuals(now), "position": [now.q[0] - 1]}

    x, angle, *_ = end_of(on_the_cart(Aside), name, [0, angle, 0, 0], 10)
    np.testing.assert_allclose([x, ops.wrap(angle)], [1, 0], atol=1e-3)


def test_energy_swings_up_a_pole_whose_angle_is_zero_when_it_hangs():
    task = wanting(lambda now: [now.q[0], *away_from_upright(now.q[1] - math.pi)])
    env = on_the_cart(task, params={"gravity": -9.81})
    assert math.cos(end_of(env, "energy", [0, 0.1, 0, 0])[1]) == pytest.approx(-1)


def test_a_residual_need_not_be_smooth_where_the_cost_is():
    plain, by_norm = (on_the_cart(wanting(f)) for f in (lambda now: now.q, lambda now: [ops.norm(now.q)]))
    np.testing.assert_allclose(*(make_controller("lqr", env).gain for env in (plain, by_norm)), rtol=1e-6)
    np.testing.assert_allclose(end_of(by_norm, "lqr", [0.5, 0, 0, 0]), 0, atol=1e-4)


@pytest.mark.parametrize("miss", [lambda x: x**2, lambda x: ops.maximum(abs(x) - 0.1, 0)], ids=["quartic", "dead zone"])
def test_lqr_parks_where_the_cost_is_flat(miss):
    env = on_the_cart(wanting(lambda now: [miss(now.q[0] - 1), now.q[1]]), cost_weights={"effort": 1.0})
    assert end_of(env, "lqr", [0, 0, 0, 0])[0] == pytest.approx(1, abs=0.101)


@pytest.mark.parametrize(
    ("position", "setpoint"),
    [
        (lambda now: [now.q[0] - 300, *away_from_upright(now.q[1] - math.pi)], [300, math.pi]),
        (lambda now: [now.q[0] + 2, now.q[1] - 3 * math.tau - 0.3], [-2, 3 * math.tau]),
        (lambda now: [now.tip[0] - 1, now.tip[1] + 5], [1, math.pi]),
    ],
    ids=["far and hanging", "three turns on", "by the tip"],
)
def test_the_setpoint_is_the_cheapest_equilibrium(position, setpoint):
    controller = make_controller("lqr", on_the_cart(wanting(position)))
    np.testing.assert_allclose(controller.deviation(np.array([[*setpoint, 0.0, 0.0]])), 0, atol=1e-5)


def test_the_setpoint_is_within_the_tasks_limits():
    class Beyond(SwingUp):
        def residuals(self, now):
            return {**super().residuals(now), "position": [now.q[0] - 50]}

    env = on_the_cart(Beyond)
    assert 0.95 < make_controller("lqr", env).setpoint[0, 0] / env.model.params["rail_limit"] < 1


@pytest.mark.parametrize(
    ("stops", "torque", "most"),
    [("", 50, 2), ("stops=(0.2, 0.7)", 50, 0.7), ("", 5, math.asin(5 / 9.81))],
    ids=["free", "stop", "weak"],
)
def test_lqr_holds_a_load_at_the_least_cost(build, stops, torque, most):
    id = build(PENDULUM.format(stops), wanting(lambda now: [now.q[0] - 1]), PREAMBLE)
    env = make(id, params={"torque": torque}, cost_weights={"effort": 0.1})
    best = minimize_scalar(lambda a: (a - 1) ** 2 + 0.1 * (9.81 * math.sin(a) / torque) ** 2, bounds=(0.2, most))
    assert end_of(env, "lqr", [0.3, 0], 10)[0] == pytest.approx(best.x, abs=1e-3)


def test_lqr_holds_a_pendubot_upright(build):
    task = wanting(lambda now: [*away_from_upright(now.q[0] - math.pi), *away_from_upright(now.q[1])])
    env = make(build(PENDUBOT, task, PREAMBLE))
    for upright in (math.pi, -math.pi):
        np.testing.assert_allclose(end_of(env, "lqr", [upright + 0.01, 0, 0, 0]), [upright, 0, 0, 0], atol=1e-5)


def test_lqr_refuses_two_equal_poles(build):
    id = build(TWO_POLES, wanting(lambda now: now.q), PREAMBLE)
    for length in (0.3, 0.5, 1.0):
        with pytest.raises(ValueError, match="No linear feedback stabilises"):
            make_controller("lqr", make(id, params={"a_length": length, "b_length": length}))
    np.testing.assert_allclose(end_of(make(id, params={"a_length": 1}), "lqr", [0, 0.01, 0, 0, 0, 0]), 0, atol=1e-4)


def test_lqr_refuses_a_system_that_cannot_rest(build):
    env = make(build(PENDULUM.format("stops=(1, 2)"), Still, PREAMBLE), params={"torque": 1})
    with pytest.raises(ValueError, match="needs an equilibrium"):
        make_controller("lqr", env)


def test_a_balancing_robot_rolls_all_the_way_home(build):
    id = build(ROBOT, wanting(lambda now: [now.tip[0], *away_from_upright(now.q[1])]), PREAMBLE)
    options = {"cost_weights": {"velocity": 1e-4, "effort": 1.0}}
    for name, noise in (("lqr", {}), ("ilqr", {}), ("lqr", {"wheel_angle": 1e-3})):
        assert abs(end_of(make(id, sensor_noise=noise, **options), name, [10, 0, 0, 0])[0]) < 0.05

    env = make(id, observation=["wheel_cos", "wheel_sin", "lean_angle", "wheel_velocity", "lean_velocity"])
    for refused in (lambda: make_controller("ilqr", env), lambda: ExtendedKalmanFilter(env)):
        with pytest.raises(ValueError, match="only the cosine and sine of wheel_angle"):
            refused()


def test_inverse_kinematics_goes_the_long_way_where_a_turn_matters(build):
    class Winch(Reach):
        tolerance = 0.01

        def start(self, p, random):
            return Start([0.0], [0.0], [0.5, 0.0])

    drum = 'a = m.hinge("a", max_effort=5)\nm.tip = point(0.05 * a, 0)\nm.body("load", mass=4, com=m.tip)'
    assert end_of(make(build(drum, Winch, PREAMBLE)), "computed_torque", [0, 0], 3)[0] == pytest.approx(10, abs=1e-3)


def estimate(env, start, steps):
    estimator, (observation, _) = ExtendedKalmanFilter(env), env.reset(seed=0, options={"state": start})
    for _ in range(steps):
        estimator.update(observation)
        estimator.predict([0.0])
        observation = env.step([0.0])[0]
    return estimator.update(observation)


def test_the_filter_knows_the_twist_of_a_spring(build):
    id = build(SHAFT, Still, PREAMBLE)
    for observation in ("features", [*SHAFT_CIRCLES, "a_velocity", "b_velocity"], SHAFT_CIRCLES):
        for start, steps in (([3.2, 3.1, 0, 0], 1), ([-3.1, -3.3, 0, 0], 100)):
            env = make(id, observation=observation)
            state = estimate(env, start, steps)
            np.testing.assert_allclose(state[2:], env.state[2:], atol=0.02)
            assert state[0] - state[1] == pytest.approx(env.state[0] - env.state[1], abs=1e-4)

    disturbed = {"sensor_noise": {"a_angle": 0.05, "b_angle": 0.05}, "push": {"force": 0.3, "duration": 0.1, "rate": 2}}
    env = make(id, observation=SHAFT_CIRCLES, **disturbed)
    np.testing.assert_allclose(estimate(env, [3.2, 3.1, 0, 0], 300)[2:], env.state[2:], atol=2)
    with pytest.raises(ValueError, match="least potential energy"):
        estimate(env, [4, 0, 0, 0], 5)
    with pytest.raises(ValueError, match="shown a_angle"):
        Filtered(lambda observation: [0.0], env, like=make(id))


def test_the_filter_follows_a_periodic_hinge_that_is_seen_as_a_whole_angle():
    env = make(CART, observation=["cart_position", "pole_angle"], sensor_noise={"pole_angle": 0.01})
    np.testing.assert_allclose(estimate(env, [0, 20, 0, 15], 40), env.state, atol=0.1)


@pytest.mark.parametrize("name", ["lqr", "ilqr", "mppi"])
def test_a_crane_whose_rope_cannot_be_of_length_zero(build, name):
    env = make(build(CRANE, wanting(lambda now: [now.q[0] - 1, now.q[1] - 1.5, now.q[2]]), PREAMBLE))
    np.testing.assert_allclose(end_of(env, name, [0, 1, 0, 0, 0, 0], 6)[:3], [1, 1.5, 0], atol=0.05)


def test_a_crane_plans_for_a_goal_over_two_periods_of_its_swing(build):
    class Carry(Reach):
        tolerance = 0.05

    envs = gym.make_vec(build(CRANE, Carry, PREAMBLE), 1)
    controller = make_controller("ilqr", envs)
    observations, _ = envs.reset(options={"state": [0, 1, 0, 0, 0, 0], "goal": [1, -1.5]})
    for _ in range(200):
        observations = envs.step(controller(observations))[0]
    np.testing.assert_allclose(envs.model.tip_position(envs.state[0, :3]), [1, -1.5], atol=0.02)
    period = math.tau * math.sqrt(1.25 / 9.81 * 2 / (2 + 3))  # of the load under a free trolley, at the middle length
    assert len(controller.plans[0]) * envs.dt == pytest.approx(2 * period, abs=envs.dt)


def test_mppi_reaches_with_five_links(build):
    class Point(Reach):
        duration, tolerance = 3.0, 0.03

    description = """
        m.tip, angle = point(0, 0), 0
        for link in range(5):
            angle += m.hinge(f"joint{link}", max_effort=60, damping=0.1)
            m.body(f"link{link}", mass=1, inertia=0.0075, angle=angle, com=m.tip + 0.15 * direction(angle))
            m.tip += 0.3 * direction(angle)
    """
    assert evaluate(build(description, Point, PREAMBLE), "mppi", 4).summary["solved"].value == 1
