"""Generated files, users' own descriptions, and the reference."""

import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose
from own_systems import HEADER, Still
from support import SYSTEMS, random_params, random_states

import lagrange_envs
from lagrange_envs import ops
from lagrange_envs.derivation import derive, generated_path, generated_source
from lagrange_envs.tasks import Reach, Start, Track

ROOT = Path(__file__).parents[1]
DESCRIPTIONS = [*sorted(ROOT.glob("lagrange_envs/systems/*/description.py")), ROOT / "examples/double_pendulum.py"]


@pytest.mark.parametrize("description", DESCRIPTIONS, ids=lambda path: path.parent.name)
def test_generated_files_are_current(description):
    assert generated_path(description).read_text("utf-8") == generated_source(description), "run lagrange-envs derive"


def test_energies_alone_describe_a_spring_and_regenerating_takes_effect(build):
    for stiffness in (200, 800):
        id = build(f"m.add_energy(kinetic=mass * m.rate(x)**2 / 2, potential={stiffness} * x**2 / 2)")
        env = gym.make(id, render_mode="rgb_array").unwrapped
        env.reset(options={"state": [0.1, 0]})
        for _ in range(50):
            env.step([0])
        assert env.state[0] == pytest.approx(0.1 * np.cos(np.sqrt(stiffness / 2)), abs=1e-5)
    assert env.render().std() > 0


def test_every_compilable_function_agrees_with_numpy(build):
    potential = (
        "sp.exp(x) + sp.log(2 + x) + sp.tan(x / 3) + sp.Max(x, 0)**3 + (2 + x)**1.5 + (2 + x)**0.3 + sp.Abs(x)**3"
    )
    model = lagrange_envs.make_model(build(f"m.add_energy(mass * m.rate(x)**2 / 2, {potential} + sp.sin(x / 2)**2)"))
    x = np.linspace(-1.9, 3, 50)

    def energy(x):
        powers = x.clip(0) ** 3 + (2 + x) ** 1.5 + (2 + x) ** 0.3 + np.abs(x) ** 3
        return np.exp(x) + np.log(2 + x) + np.tan(x / 3) + powers + np.sin(x / 2) ** 2

    assert_allclose(model.energy(x[:, None], [0]), energy(x), rtol=1e-13)
    assert_allclose(model.gravity_forces(x[:, None])[:, 0], (energy(x + 1e-6) - energy(x - 1e-6)) / 2e-6, rtol=1e-6)


def test_a_four_joint_chain_with_a_moving_goal_and_a_stop(build, rng):
    class Follow(Track):
        tolerance = 0.1

    id = build(
        """
        m.body("block", mass=mass, com=m.tip)
        angle = 0
        for name in "abc":
            angle += m.hinge(name, max_effort=5, damping=0.1, stops=(-1, 1) if name == "b" else None)
            m.body(name, mass=1, inertia=0.1, angle=angle, pivot=m.tip, com=m.tip + 0.2 * direction(angle))
            m.tip += 0.4 * direction(angle)
        """,
        Follow,
    )
    env = gym.make_vec(id, 5, action="position")
    env.reset(seed=0)
    for _ in range(100):
        assert env.step(env.action_space.sample())[0] in env.observation_space
        assert (np.abs(env.state[:, 2]) <= 1).all()
    q, qd, tau = rng.normal(size=(3, 4))
    force = tau - env.model.inverse_dynamics(q, qd, np.zeros(4))
    assert_allclose(env.model.forward_dynamics(q, qd, tau), np.linalg.solve(env.model.mass_matrix(q), force))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("m.body('a', mass=mass, com=(x, 0)); m.hinge('idle')", "singular.*'idle'"),
        ("m.body('a', mass=sp.Symbol('heft'), com=(x, 0))", "undeclared symbol heft"),
        ("m.body('a', mass=mass, com=(x, sp.besselj(0, x)))", "besselj, which cannot be compiled"),
        ("m.body('a', mass=x, com=(x, 0))", "may not depend on block_position"),
        ("m.body('a', mass=mass, com=(x, sp.Abs(x)))", "no kinks"),
        ("m.body('a', mass=mass, com=(x, m.slide('y', damping=-1)))", "damping ≥ 0"),
        ("m.tip = None", "no tip"),
        ("m.parameter('mass', 1, 'kg')", "declared twice"),
        ("del mechanism", "must define `mechanism"),
    ],
)
def test_a_description_that_cannot_work_says_why(build, body, message):
    with pytest.raises(ValueError, match=message):
        build(body)


def test_a_task_that_branches_is_told_what_to_use(build):
    class Branching(Still):
        def error(self, now):
            return max(now.q[0], 0)

    with pytest.raises(TypeError, match=r"use lagrange_envs\.ops"):
        gym.make(build("m.body('a', mass=mass, com=(x, 0))", Branching))


BLOCK = "m.body('a', mass=mass, com=(x, 0))"


def test_names_shared_by_parameters_features_and_labels_do_not_mix(build):
    class Clashing(Reach):
        tolerance, goal_features = 0.1, ("mass", "pair")

        def features(self, now):
            return {**super().features(now), "mass": {"x": 1.0, "y": 2.0}, "pair": {"x": 3.0, "y": 4.0}}

    id = build(f"{BLOCK}; m.parameter('goal_x', 7, 'm'); m.parameter('tip_x', 8, 'm')", Clashing)
    env = gym.make_vec(id, 16)
    env.reset(seed=0)
    assert (env.step(np.zeros((16, 1)))[0][:, 2:] == [1, 2, 3, 4]).all()
    env = gym.make(id, observation=["goal_x", "goal"]).unwrapped
    assert env.reset(options={"goal": [0.5, 0]})[0].tolist() == [0.5, 0.5, 0]


def test_a_route_of_any_size_takes_a_chosen_goal(build):
    class Along(Reach):
        tolerance, route_size, cost_weights = 0.1, 1, {"gap": 1.0}

        def route(self, p, random):
            return [random.uniform()]

        def goal(self, route, time, p):
            return route[0], 0.0

        def residuals(self, now):
            return {"gap": [now.tip[0] - now.goal[0]]}

    env = gym.make(build(BLOCK, Along), observation=["goal"]).unwrapped
    assert env.reset(options={"goal": [0.25, 1]})[0].tolist() == env.goal.tolist() == [0.25, 1]
    assert env.reset()[0][1] == 0


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"residuals": lambda self, now: {"position": [ops.sqrt(now.q[0] - 2)]}}, "reward or a feature"),
        ({"features": lambda self, now: {"log": {"log": ops.log(now.q[0] - 2)}}}, "reward or a feature"),
        ({"residuals": lambda self, now: {"position": now.q[0]}}, "must be a list"),
        (
            {"route_size": 1, "start": lambda self, p, random: Start([0.0], [0.0], [1.0])},
            "both a route_size and a goal",
        ),
    ],
)
def test_a_task_that_cannot_work_says_why(build, members, message):
    with pytest.raises(ValueError, match=message):
        env = gym.make(build(BLOCK, type("Faulty", (Still,), members)))
        env.reset()
        env.step([0])


def test_substeps_follow_the_travel(build):
    far_spring = "y = m.slide('y', travel=(0, 4)); m.add_energy(m.rate(y)**2 / 2, 5e4 * sp.Max(y - 1.5, 0)**2.2)"
    polar = "r = m.slide('r', travel=(0.3, 1)); m.body('b', mass=1, com=r * direction(m.hinge('turn')))"
    model = lagrange_envs.make_model(build(f"{BLOCK}; {far_spring}; {polar}"), {"gravity": 0})
    assert model.rollout([0, 1.4, 0.5, 0, 0, 1, 0, 0], np.zeros((20, 1)))[-1, 5] == pytest.approx(-1, abs=1e-3)


def test_a_model_from_before_a_reload_is_refused(build):
    model = lagrange_envs.make_model(build(BLOCK))
    build(f"m.parameter('more', 1, 'm'); {BLOCK}")
    with pytest.raises(ValueError, match="was reloaded"):
        model.step([0, 1], [0])


def test_derive_overwrites_no_file_of_the_users(tmp_path):
    (tmp_path / "mine.py").write_text(HEADER)
    (tmp_path / "mine_equations.py").write_text("precious")
    with pytest.raises(ValueError, match="not a generated file"):
        derive(tmp_path / "mine.py")
    assert (tmp_path / "mine_equations.py").read_text() == "precious"


@pytest.mark.parametrize("id", SYSTEMS)
def test_the_textbook_form_evaluates_to_the_model(id, rng):
    model = lagrange_envs.make_model(id, random_params(id, rng))
    reference, state = model.equations.REFERENCE, random_states(model, rng, 1)[0]
    (q, qd), qdd = np.split(state, 2), rng.normal(size=len(state) // 2)
    symbols, sections = reference["symbols"], reference["sections"]
    known = {
        symbols.get(name, name): x for name, x in [*model.params.items(), *zip(model.state_names, state, strict=True)]
    }
    for name, value in zip(model.state_names[len(q) :], qdd, strict=True):
        known[symbols[name].replace("\u0307", "\u0308")] = value
    entries = {left: right for section in sections.values() for left, right in section.items()}

    def read(text):
        def value(token):
            word = token[0]
            return word if word in ("sin", "cos") else f"({read(entries[word]) if word in entries else known[word]})"

        text = text.translate(str.maketrans({"[": "(", "]": ")", "−": "-", "½": "0.5", "²": "**2"}))
        text = re.sub(r"[^\s()*+\-/\d.][^\s()*+\-/]*", value, text)
        return eval(re.sub(r"(?<=[\d)]) (?=[\w(])", "*", text), {"sin": np.sin, "cos": np.cos})

    potential = model.energy(q, 0 * qd)
    kinetic = model.energy(q, qd) - potential
    expected = {
        "Lagrangian": [kinetic - potential, kinetic, potential],
        "Mass matrix": model.mass_matrix(q),
        "Coriolis matrix": model.coriolis_matrix(q, qd),
        "Gravity forces": model.gravity_forces(q),
        "Equations of motion": model.inverse_dynamics(q, qd, qdd),
        "Tip": model.tip_position(q),
    }
    for title, section in sections.items():
        assert_allclose([read(text) for text in section.values()], np.ravel(expected[title]), rtol=1e-9, atol=1e-9)
