"""Inputs and forces in a description: volts, thrusters, drag and tendons."""

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from own_systems import PREAMBLE
from scipy.integrate import solve_ivp
from support import make

from lagrange_envs import evaluate, make_model, ops
from lagrange_envs.control import controllers_for, make_controller
from lagrange_envs.reference import describe
from lagrange_envs.tasks import Reach, Start, Task

MOTOR = """
angle = m.hinge("arm")
m.tip = 0.2 * direction(angle)
m.body("bob", mass=0.1, com=m.tip)
volts, constant = m.input("voltage", m.parameter("supply", 12, "V"), "V"), m.parameter("constant", 0.2, "N m/A")
m.add_force(angle, constant * (volts - constant * m.rate(angle)) / 4)
"""
ROCKET = """
x, y, tilt = m.slide("x"), m.slide("y"), m.hinge("tilt", max_effort=2)
m.tip = point(x, y)
m.body("hull", mass=2, inertia=0.1, com=m.tip, angle=tilt)
thrust = m.input("thrust", 20, "N") + 20
m.add_point_force(m.tip + 0.02 * direction(tilt), thrust * direction(tilt + sp.pi / 2))
speed = m.velocity(m.tip)
m.add_point_force(m.tip, -0.3 * sp.sqrt(speed.dot(speed)) * speed)
"""
TENDONS = """
angle = m.hinge("finger", stops=(-0.8, 0.8), damping=0.01)
m.tip = 0.1 * direction(angle)
m.body("finger", mass=0.2, com=m.tip)
for name, side in (("flexor", 1), ("extensor", -1)):
    run = point(-0.02, 0.05 * side) - m.tip / 2
    m.add_point_force(m.tip / 2, (m.input(name, 10, "N") + 10) * run / sp.sqrt(run.dot(run)))
"""
UNDER_WATER = """
first, second = m.hinge("first", max_effort=30), m.hinge("second", max_effort=30)
m.tip = 0.5 * direction(first) + 0.5 * direction(first + second)
m.body("elbow", mass=1, com=0.5 * direction(first))
m.body("hand", mass=1, com=m.tip)
m.add_point_force(m.tip, 4 * (point(1, 0) - m.velocity(m.tip)))
"""


class Hold(Task):
    """Bring the first joint to 0.5, and the others to 0."""

    duration, tolerance = 5.0, 0.02
    cost_weights = {"position": 10.0, "velocity": 0.1, "effort": 0.001}  # noqa: RUF012

    def start(self, p, random):
        size = len(self.equations.JOINTS)
        return Start([random.uniform(0, 0.2) for _ in range(size)], [0.0] * size)

    def residuals(self, now):
        return {"position": [now.q[0] - 0.5, *now.q[1:]], "velocity": now.qd, "effort": now.effort}

    def error(self, now):
        return ops.norm(self.residuals(now)["position"])


class Point(Reach):
    duration, tolerance = 4.0, 0.02


def solved(id, controller, **options):
    return evaluate(id, controller, 3, **options).summary["solved"].value


def test_a_motor_in_volts(build):
    id = build(MOTOR, Hold, PREAMBLE)
    model, time = make_model(id, {"gravity": 0}), 0.02 * np.arange(51)
    # It nears the speed at which its back EMF equals the voltage, with the time constant J R/k².
    assert_allclose(model.rollout([0, 0], np.full((50, 1), 3.0))[:, 1], 15 * (1 - np.exp(-time / 0.4)), atol=1e-6)
    assert model.step([0, 0], [50]).tolist() == model.step([0, 0], [12]).tolist()
    assert_allclose(model.actuation_matrix, [[0.05]])
    assert_allclose(model.inverse_dynamics([0], [3], [2]), 0.004 * 2 + 0.01 * 3)
    assert make_model(id, {"constant": 8}).substeps > 50  # as back EMF counts as damping

    env = make(id, action="effort", observation=["previous_action"], params={"supply": 9})
    assert (env.action_names, env.observation_names) == (("voltage",), ("previous_action_voltage",))
    assert env.action_space == gym.spaces.Box(-9, 9, (1,))
    assert "| `voltage` |" in describe(id) and "τ₁ + Q₁ =" in describe(id)

    lqr = make_controller("lqr", make(id))
    assert_allclose(lqr.holding, [[0.1 * 9.81 * 0.2 * np.cos(lqr.setpoint[0, 0]) / 0.05]])
    assert solved(id, "lqr", action_delay=1, action_noise=0.001, sensor_noise={"arm_angle": 0.002}) == 1
    assert solved(id, "ilqr") == 1


def test_what_needs_joint_efforts_says_so(build):
    id = build(MOTOR, Point, PREAMBLE)
    with pytest.raises(ValueError, match="needs a servo, which commands joints' efforts, not inputs such as 'voltage'"):
        make(id, action="position")
    env = make(id)
    with pytest.raises(ValueError, match="ComputedTorque commands joints' efforts, not inputs such as 'voltage'"):
        make_controller("computed_torque", env)
    assert controllers_for(env) == ["ilqr", "mppi"]


def test_a_thruster_with_drag(build, rng):
    id = build(ROCKET, Hold, PREAMBLE)
    model, state, (torque, thrust) = make_model(id), rng.uniform(-2, 2, 6), (0.3, 5.0)

    def newton(_, x):
        force = (thrust + 20) * np.array([-np.sin(x[2]), np.cos(x[2])]) - 0.3 * np.hypot(*x[3:5]) * x[3:5]
        return [*x[3:], *(force / 2 - [0, 9.81]), (torque + 0.02 * (thrust + 20)) / 0.1]

    assert_allclose(model.derivative(state, [torque, thrust]), newton(0, state))
    exact = solve_ivp(newton, (0, 1), state, rtol=1e-10, atol=1e-10).y[:, -1]
    assert_allclose(model.rollout(state, [[torque, thrust]] * 50)[-1], exact, atol=1e-4)
    with pytest.raises(ValueError, match="no actuation_matrix"):
        _ = model.actuation_matrix

    env = make(id, action="discrete")
    assert (env.action_names, env.action_space.n) == (("tilt_torque", "thrust"), 9)
    assert_allclose(make_controller("lqr", make(id)).holding, [[-0.02 * 2 * 9.81, 2 * 9.81 - 20]], atol=1e-6)
    assert [solved(id, name) for name in ("lqr", "ilqr")] == [1, 1]


def test_two_tendons_on_one_joint(build, tmp_path):
    id = build(TENDONS, Hold, PREAMBLE)
    model, angle = make_model(id, {"gravity": 0}), 0.3
    # By virtual work, a tendon's torque is its tension times the rate at which it shortens.
    eyes = 0.05 * np.exp(1j * (angle + np.array([-1e-6, 1e-6])))
    levers = [-np.diff(np.abs(-0.02 + 0.05j * side - eyes))[0] / 2e-6 for side in (1, -1)]
    assert_allclose(model.derivative([angle, 0], [4, -7])[1], np.dot(levers, [14, 3]) / 0.002, rtol=1e-7)
    assert [solved(id, name) for name in ("lqr", "mppi")] == [1, 1]
    figure = evaluate(id, "lqr", 1, trajectories=True).plot()
    assert [panel.get_title("left") for panel in figure.axes][2:] == ["flexor (N)", "extensor (N)"]


def test_inverse_dynamics_the_servo_and_computed_torque_allow_for_a_current(build):
    id = build(UNDER_WATER, Point, PREAMBLE)
    model, q = make_model(id, {"gravity": 0}), np.array([1.0, 0.7])
    assert_allclose(model.inverse_dynamics(q, [0, 0], [0, 0]), -4 * model.tip_jacobian(q)[0])
    assert solved(id, "computed_torque") == 1
    env = make(id, action="position")
    env.reset(options={"state": [0, 0, 0, 0]})
    for _ in range(150):
        env.step(q)
    assert_allclose(env.state[:2], q, atol=1e-5)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("m.add_force(x, -3 * sp.sign(m.rate(x)))", "use the joint's keyword `friction`"),
        ("v = m.velocity(m.tip)\nm.add_point_force(m.tip, -v / sp.sqrt(v.dot(v) + 0 * x))", "keyword `friction`"),
        ("m.add_force(2 * x, 1)", "is no joint's coordinate"),
        ("m.add_force(x, point(1, 2))", "must be one number or expression"),
        ("m.add_force(x, sp.Symbol('wind'))", "undeclared symbol wind"),
        ("m.add_force(x, 1 / m.input('u', 1, 'V'))", "not finite when the inputs are zero"),
        ("m.add_point_force(m.tip, 3)", r"vector must be \(x, y\)"),
        ("m.add_point_force((m.rate(x), 0), (1, 0))", "point may not depend on block_velocity"),
        ("m.input('idle', 1, 'V')", "'idle' moves nothing"),
        ("m.add_force(x, m.input('u', 0, 'V'))", "limit of 'u' must be positive"),
        ("m.add_force(x, m.input('u', x, 'V'))", "limit of 'u' may not depend on block_position"),
        ("m.input('block', 1, 'V')", "'block' is declared twice"),
        ("m.add_energy(potential=m.input('u', 1, 'V') * x)", "potential energy may not depend on u"),
        ("m.hinge('rough', friction=-1)", "friction ≥ 0"),
        ("m.actuator('ram', x, length=x**2 + 1, max_speed=1, max_force=1)", "must rise, or fall, all through"),
        ("m.actuator('ram', x, length=x, max_speed=1, max_force=1, lag=0)", "lag of 'ram' must be positive"),
        ("m.power_limit = 100", "the mechanism has none"),
    ],
)
def test_what_cannot_work_is_refused_by_name(build, lines, message):
    with pytest.raises(ValueError, match=message):
        build(f"m.body('block', mass=mass, com=m.tip)\n{lines}")


def test_linearize_at_rest_knows_how_stiff_a_force_is(build):
    description = """
    m.body("block", mass=1, com=m.tip)
    m.add_force(x, -m.parameter("k", 0, "N/m", "any") * x - m.parameter("f", 0, "N", "any") * sp.tanh(100 * m.rate(x)))
    """
    id = build(description)
    assert make_model(id, {"k": 1e5}).linearize([0, 0], [0])[0][0, 0] == pytest.approx(
        np.cos(0.02 * 1e5**0.5), abs=1e-3
    )
    assert make_model(id, {"f": 2}).linearize([0, 0], [0])[0][1, 1] == pytest.approx(np.exp(-4), abs=2e-3)


def test_lqr_finds_the_speed_at_which_a_propeller_holds_its_arm(build):
    description = MOTOR.split("volts")[0] + "u = m.input('spin', 3, 'rad/s')\nm.add_force(angle, 0.06 * u * sp.Abs(u))"
    lqr = make_controller("lqr", make(build(description, Hold, PREAMBLE)))
    assert 0.06 * lqr.holding[0, 0] ** 2 == pytest.approx(0.1 * 9.81 * 0.2 * np.cos(lqr.setpoint[0, 0]))
    assert lqr.setpoint[0, 0] == pytest.approx(0.5, abs=0.01)
