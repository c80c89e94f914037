"""What a description may be made of: each kind derives to the right forces, or is refused by name."""

import gymnasium as gym
import numpy as np
import pytest
import sympy as sp
from numpy.testing import assert_allclose
from own_systems import PREAMBLE
from scipy.integrate import solve_ivp

from lagrange_envs import make_model
from lagrange_envs.reference import describe

BLOCK = "m.body('a', mass=mass, com=(x, 0)); h = m.parameter('h', 0.6, 'm')"
POTENTIALS = [
    "100 * (x - 0.5)**2 / 2 * sp.Heaviside(x - 0.5) + sp.Heaviside(x - h) * (x - h)**2.5",
    "100 * sp.Abs(x / h)**3 / 3 + sp.Abs(x / h)**2 + sp.Abs(sp.exp(x / h))",
    "(1 - sp.Heaviside(x)) * (-x)**2.5 - 1 / sp.Abs(x - 3) + (0.02 / (x - 0.72))**12 * 1e-3",
    "sp.Heaviside(x) * ((x / h)**2.5 + x**(2 + h)) + h**x",
    "sp.Abs(sp.sqrt(1 + x) - 1)**3",
    "sp.sign(x - h) * (x - h)**2 + sp.Abs(sp.Abs(x) - h) + sp.sin(sp.Abs(x)) + sp.Abs(x)**1.5",
    "(sp.Max(x, 0) / h)**1.5 + sp.Min(x, h, -2 * x)**2 + sp.Max(x - 0.1, 0)**(2 + h)",
    "sp.Piecewise((0, (x > -h) & (x <= h)), ((x**2 - h**2)**2, (x < -h) | (x > 2)), ((x**2 - h**2)**2, True))",
    "sp.Piecewise((1, sp.Eq(h, 0)), (sp.sin(h * x) / h, True)) + sp.Piecewise((x**2, sp.Abs(x) < h), (h**2, True))",
    "sp.asin(x / 2) + h * sp.acos(x / 3) + sp.atan(3 * x) + sp.atan2(h, x) + sp.tan(x / 2 + h + sp.pi / 2) + sp.sec(x)",
    "sp.sinh(x) + sp.log(sp.cosh(x / h)) + sp.tanh(5 * x) + sp.exp(-(((x - 0.5) / 0.02)**2))",
]


@pytest.mark.parametrize("potential", POTENTIALS)
def test_forces_are_the_slope_of_the_potential_as_sympy_evaluates_it(build, potential):
    id, x = build(f"{BLOCK}; m.add_energy(potential={potential})"), sp.Symbol("x", real=True)
    model, exact = make_model(id), eval(potential, {"sp": sp, "x": x, "h": sp.Rational(3, 5)})
    poses = np.array([-0.9, -0.4, 0.05, 0.3, 0.51, 0.7, 0.8])
    before, at, after = (np.array([exact.subs(x, q + step) for q in poses], float) for step in (-1e-6, 0, 1e-6))
    assert_allclose(model.energy(poses[:, None], [0]), at, rtol=1e-11, atol=1e-12)
    assert_allclose(model.gravity_forces(poses[:, None])[:, 0], (after - before) / 2e-6, rtol=1e-6, atol=1e-7)
    assert np.isfinite(model.gravity_forces([0.0])).all()
    assert "Choice" not in str(model.equations.REFERENCE)


@pytest.mark.parametrize("rod", ["-sp.asin(rise / l)", "sp.atan2(-rise, sp.sqrt(l**2 - rise**2))"])
def test_a_slider_crank_has_its_closed_form_inertia(build, rod):
    id = build(f"""
        {BLOCK}
        crank, l = m.hinge("crank"), m.parameter("l", 1.5, "m")
        rise = h * sp.sin(crank)
        m.body("rod", mass=0, com=(0, 0), inertia=0.3, angle={rod})
        m.body("piston", mass=2, com=h * direction(crank) + l * direction({rod}))
        m.add_energy(m.rate(crank)**2 / 2)
        """)
    angle = np.linspace(-3, 3, 9)
    spin = 0.6 * np.cos(angle) / np.sqrt(1.5**2 - (0.6 * np.sin(angle)) ** 2)
    expected = 1 + 0.3 * spin**2 + 2 * (0.6 * np.sin(angle) * (1 + spin)) ** 2
    assert_allclose(make_model(id).mass_matrix(np.stack([0 * angle, angle], 1))[:, 1, 1], expected, rtol=1e-12)


def test_a_case_that_is_not_taken_may_divide_by_zero(build):
    id = build("""
        m.tip = point(x, sp.Piecewise((x / 2 - x**3 / 24, sp.Abs(x) < 1e-2), ((1 - sp.cos(x)) / x, True)))
        m.body("bead", mass=mass, com=m.tip)
        """)
    env = gym.make(id, render_mode="rgb_array").unwrapped
    env.reset(options={"state": [0, 0]})
    assert env.render().std() > 0
    assert env.model.forward_dynamics([0], [0], [0]) == pytest.approx(-9.81 * 0.5 / 1.25)


def test_a_free_mass_seen_from_a_turntable_goes_straight_and_keeps_its_jacobi_integral(build):
    id = build("y = m.slide('y'); m.add_energy(mass * ((m.rate(x) - 3 * y)**2 + (m.rate(y) + 3 * x)**2) / 2)")
    model, time = make_model(id, substeps=8), 0.02 * np.arange(51)
    states = model.rollout([1, 0, 0.5, 0], np.zeros((50, 1)))
    assert_allclose(states[:, 0] + 1j * states[:, 1], (1 + (0.5 + 3j) * time) * np.exp(-3j * time), atol=1e-7)
    assert_allclose(model.energy(states[:, :2], states[:, 2:]), 0.5**2 - 3**2, rtol=1e-7)
    assert_allclose(model.coriolis_matrix([1, 2], [3, 4]), [[0, -12], [12, 0]])
    assert "L = T + A − V" in describe(id)


def test_a_bead_on_a_spinning_hoop_needs_no_driven_joint(build):
    hoop = """
        angle, radius, spin = m.hinge("bead"), m.parameter("radius", 0.5, "m"), m.parameter("spin", 6, "rad/s")
        m.tip = radius * point(sp.sin(angle), -sp.cos(angle))
        m.body("bead", mass=2, com=m.tip)
        m.add_energy(kinetic=(spin * m.tip[0])**2)
        """
    id = build(hoop, header=PREAMBLE)
    model = make_model(id, substeps=10)

    def motion(time, state):
        return state[1], (36 * np.cos(state[0]) - 9.81 / 0.5) * np.sin(state[0])

    expected = solve_ivp(motion, (0, 1), [0.3, 0], t_eval=np.linspace(0, 1, 51), rtol=1e-11, atol=1e-11).y.T
    assert_allclose(model.rollout([0.3, 0], np.zeros((50, 0))), expected, atol=1e-6)
    assert_allclose(model.step(expected[:-1], []), expected[1:], atol=1e-7)
    assert_allclose(model.step(expected[0], np.zeros(0)), expected[1], atol=1e-7)
    a, b = model.linearize([0, 0], [], continuous=True)
    assert_allclose(a, [[0, 1], [36 - 9.81 / 0.5, 0]])
    assert b.shape == model.linearize([0, 0], [])[1].shape == (2, 0)
    assert "Worked example" in describe(id)
    for make in (gym.make, gym.make_vec):
        with pytest.raises(ValueError, match="no driven joint"):
            make(id)


def test_names_of_functions_temporaries_and_tuple_methods_are_free(build):
    names = ["cos", "array", "where", "count", "index", "p", "q", "k0", "t0", "s0", "x0", "Number", "self", "λ"]
    id = build(f"""
        angle = m.hinge("lambda") + m.hinge("ℓ", max_effort=1)
        m.add_energy(sum(entry.rate**2 for entry in m.coordinates))
        m.body("it's a 'sin(body)'", mass=mass, com=(x, 0))
        for power, name in enumerate({names}):
            m.add_energy(potential=m.parameter(name, 1, "J", maximum=sp.pi) * sp.cos(angle) * 2.0**-power)
        """)
    env = gym.make(id, params={"count": 3}).unwrapped
    env.reset(seed=0)
    env.step([0, 0])
    assert list(env.model.params)[2:] == names
    assert env.model.energy([0, 0, 0], [0, 0, 0]) == pytest.approx(2 - 2.0 ** (1 - len(names)) + 2 / 8)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("m.add_energy(potential=sp.Heaviside(x - 0.5))", r"potential energy jumps near q = \[0.5\]"),
        ("m.add_energy(potential=x**2 * sp.sign(x - 30))", "potential energy jumps"),
        ("m.add_energy(potential=sp.Piecewise((x, x < h), (0.6, True)))", "whatever the parameters"),
        ("m.add_energy(potential=sp.Piecewise((1, (x > 0) & (x < 0.01)), (0, True)))", "potential energy jumps"),
        ("m.add_energy(potential=sp.Piecewise((x, x < 0)))", r"\(value, True\)"),
        ("m.add_energy(potential=sp.Piecewise((0, sp.Eq(x, 0)), (x, True)))", "single point"),
        ("m.add_energy(potential=sp.sqrt(x - 5))", "not a finite real number"),
        ("m.add_energy(potential=sp.I * x)", "not a finite real number"),
        ("m.add_energy(potential=sp.floor(x))", "floor, which cannot be compiled"),
        ("m.add_energy(sp.Heaviside(x) * m.rate(x)**2)", "kinetic energy jumps"),
        ("m.add_energy(sp.Abs(m.rate(x)))", "degree 2 in the joint rates"),
        ("m.add_energy(sp.Max(m.rate(x), 0)**2)", "degree 2 in the joint rates"),
        ("m.add_energy(m.rate(x)**4)", "degree 2 in the joint rates"),
        ("m.body('b', mass=1, com=(x, sp.asin(2 * x)))", "not finite at q"),
        ("m.body('a', mass=1, com=(x, 0))", "Body 'a' is declared twice"),
        ("m.tip = point(sp.sign(x), 0)", "tip jumps"),
        ("m.parameter('lambda', 1, 'm')", "Python keyword"),
        ("m.parameter('ℓ', 1, 'm')", "symbol='ℓ'"),
        ("m.parameter('\N{MICRO SIGN}', 1, 'm')", "other characters"),
        ("m.hinge('2nd')", "'2nd' cannot be a name"),
    ],
)
def test_what_has_no_equations_is_refused_by_name(build, body, message):
    with pytest.raises(ValueError, match=message):
        build(f"{BLOCK}; {body}")
