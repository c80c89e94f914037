"""The examples are solved, obey their textbook equations, and are drawn with the right parts."""

import importlib
import sys
from cmath import rect
from math import cos, pi, sin
from pathlib import Path

import numpy as np
import pytest
from own_systems import PREAMBLE

import lagrange_envs
from docs.gallery import EXAMPLES
from lagrange_envs.derivation import derive
from lagrange_envs.derivation.files import generated_path, generated_source
from lagrange_envs.physics.equations import load_equations
from lagrange_envs.physics.parameters import default_values
from lagrange_envs.registry import find_system
from lagrange_envs.rendering import palette
from lagrange_envs.rendering.canvas import Viewport
from lagrange_envs.rendering.linkage import Linkage
from lagrange_envs.rendering.painter import Painter
from lagrange_envs.rendering.poses import pose_of
from lagrange_envs.rendering.scene import Scene
from lagrange_envs.rendering.sketch import sketch_of

FOLDER = Path(__file__).parents[1] / "examples"
FULL, SMALL, G = (600, 400), (84, 84), 9.81


def equations_of(name):
    return find_system(EXAMPLES[name][0]).equations


def accelerations(name, state, effort):
    """Of a model's step, so short that the state hardly changes."""
    model = lagrange_envs.make_model(EXAMPLES[name][0], dt=1e-6)
    return np.split(model.step(state, effort) - state, 2)[1] / model.dt


def defaults(equations):
    return equations.Params(*default_values(equations).tolist())


def posed(equations, q, shares=0):
    p = defaults(equations)
    return pose_of(equations, tuple(p), q, np.multiply(equations.effort_limits(p), shares).tolist())


def sketched(equations, q, inputs=()):
    return sketch_of(equations, q, inputs, defaults(equations))


def painted(colour, pose):
    """The points, in metres, that the default scene paints in `colour`."""
    scene = Scene()
    viewport = Viewport.fit(scene.view(pose.params, pose.extent), FULL)
    rows, columns = np.nonzero(np.abs(Painter(scene, FULL).draw(pose).astype(int) - colour).max(axis=-1) < 20)
    return ((columns + 1j * rows - viewport.origin) / viewport.scale).conjugate()


@pytest.fixture
def derived(tmp_path, monkeypatch, request):
    def derived(description):
        path = tmp_path / f"{request.node.name}.py"
        path.write_text(PREAMBLE + description.replace("; ", "\n"))
        name = derive(path).stem
        monkeypatch.syspath_prepend(tmp_path)
        return load_equations(name)

    return derived


@pytest.mark.parametrize("name", ["acrobot", "pendubot", "furuta", "crane", "quadrotor"])
def test_generated_files_are_current(name):
    description = FOLDER / f"{name}.py"
    assert generated_path(description).read_text("utf-8") == generated_source(description), "run lagrange-envs derive"


def test_a_description_imports_its_neighbours_afresh(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "rig.py").write_text("from shared_part import mechanism")
    for mass in (1357, 2468):
        body = f"m.tip = point(m.slide('x'), 0)\nm.body('block', mass={mass}, com=m.tip)"
        (tmp_path / "shared_part.py").write_text(PREAMBLE + body)
        importlib.invalidate_caches()
        assert str(mass) in generated_source(tmp_path / "rig.py")
    assert str(tmp_path) not in sys.path


@pytest.mark.parametrize("name", EXAMPLES)
def test_ilqr_solves_it(name):
    id, options = EXAMPLES[name]
    summary = lagrange_envs.evaluate(id, "ilqr", episodes=2, **options).summary
    assert summary["solved"].value == 1
    assert summary["settling_time"].value > 0.2, "the task starts solved"


def test_mppi_perturbs_finely_enough_to_hover():
    assert lagrange_envs.evaluate(EXAMPLES["quadrotor"][0], "mppi", episodes=2).summary["solved"].value == 1


@pytest.mark.parametrize(("name", "motor"), [("acrobot", [0, 1]), ("pendubot", [1, 0])])
def test_two_links_obey_the_textbook_with_friction(name, motor):
    """In the usual form: angles from hanging, and inertias about the joints."""
    m1, m2, l1, r1, r2, i1, i2 = 0.52346, 0.62557, 0.2, 0.2, 0.25569, 0.031887, 0.050870
    a, b, rates, torque = 0.7, -1.1, np.array([1.5, -2.0]), 3.0
    coupling, swirl, outer = m2 * l1 * r2 * cos(b), m2 * l1 * r2 * sin(b), m2 * G * r2 * sin(a + b)
    mass = [[i1 + i2 + m2 * l1**2 + 2 * coupling, i2 + coupling], [i2 + coupling, i2]]
    forces = np.multiply(motor, torque) - 0.001 * rates - np.sign(rates) * [0.16, 0.12]
    forces += [swirl * rates[1] * (2 * rates[0] + rates[1]), -swirl * rates[0] ** 2]
    forces -= [(m1 * r1 + m2 * l1) * G * sin(a) + outer, outer]
    assert accelerations(name, [a + pi, b, *rates], [torque]) == pytest.approx(np.linalg.solve(mass, forces), 2e-4)


def test_the_furuta_obeys_the_textbook_with_back_emf():
    m, length, arm, lean, turning, falling, volts = 0.024, 0.129, 0.085, 0.8, 6.0, -4.0, 2.0
    inertia, lever = m * length**2 / 3, m * arm * length / 2
    mass = [[(0.095 / 3 + m) * arm**2 + inertia * sin(lean) ** 2, -lever * cos(lean)], [-lever * cos(lean), inertia]]
    motor = 0.042 * (volts - 0.042 * turning) / 8.4
    forces = [
        motor - 2.7e-4 * turning - inertia * sin(2 * lean) * turning * falling - lever * sin(lean) * falling**2,
        m * G * length / 2 * sin(lean) - 5e-5 * falling + inertia * sin(2 * lean) * turning**2 / 2,
    ]
    found = accelerations("furuta", [0.3, lean, turning, falling], [volts])
    assert found == pytest.approx(np.linalg.solve(mass, forces), 2e-4)


def test_the_crane_obeys_newton():
    """The cable's tension acts on the load, the trolley and the winch."""
    cable, sway, paying, swinging, push, wind = 2.0, 0.4, 0.5, -0.7, 120.0, -700.0
    trolley, hoist, swing = accelerations("crane", [1, cable, sway, 0.3, paying, swinging], [push, wind])
    down = rect(1, sway - pi / 2)
    load = trolley + down * (hoist - cable * swinging**2 + 1j * (cable * swing + 2 * paying * swinging))
    tension = 0.1 / 0.1**2 * hoist - wind
    assert 100 * load == pytest.approx(-100j * G - tension * down, 2e-4)
    assert 10 * trolley == pytest.approx(push + tension * down.real, 2e-4)


def test_the_quadrotor_obeys_newton():
    pitch, left, right = 0.4, 0.05, 0.25
    found = accelerations("quadrotor", [0, 0, pitch, 1, 2, 3], [left - 0.149, right - 0.149])
    lift = (left + right) / 0.027
    assert found == pytest.approx([-lift * sin(pitch), lift * cos(pitch) - G, 0.028 * (right - left) / 1.4e-5], 2e-4)


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_joint_and_effort_shows_in_a_small_frame(name):
    system = find_system(EXAMPLES[name][0])
    equations, painter = system.equations, Painter(system.scene(), SMALL)
    q = np.array([0.4 * low + 0.6 * high for low, high in equations.joint_ranges(defaults(equations))])
    still = painter.draw(posed(equations, q.tolist()))
    for step in 0.2 * np.eye(len(q)):
        assert not np.array_equal(painter.draw(posed(equations, (q + step).tolist())), still)
    for shares in np.eye(len(equations.effort_limits(defaults(equations)))):
        assert not np.array_equal(painter.draw(posed(equations, q.tolist(), shares)), still)
    assert Painter(system.scene(), FULL).diagram(posed(equations, q.tolist())).min() < 100


def test_the_crane_has_a_rail_with_stops_and_a_cable():
    sketch = sketched(equations_of("crane"), [1.0, 2.0, 0.3])
    (rail,), (cable,), (hinge,) = sketch.rails, sketch.cables, sketch.hinges
    assert rail.has_stops and rail.fixed and not hinge.fixed
    assert [*rail.track, rail.cart] == pytest.approx([-3, 3, 1])
    assert [cable.anchor, cable.load] == pytest.approx([1, 1 + rect(2, 0.3 - pi / 2)])

    pose = posed(equations_of("crane"), [1.0, 2.0, 0.3])
    assert np.abs(painted(palette.INK, pose) - (cable.anchor + cable.load) / 2).min() < 0.03
    assert np.abs(painted(palette.STEEL, pose) + 2).min() < 0.03


@pytest.mark.parametrize("share", [-1, 1])
def test_a_force_arrow_points_the_way_of_the_force(share):
    arrow = painted(palette.EFFORT, posed(equations_of("crane"), [1.0, 2.0, 0.0], [share, 0]))
    assert len(arrow) and (share * (arrow.real - 1) > 0).all() and np.abs(arrow.imag).max() < 0.2


@pytest.mark.parametrize(("name", "motor"), [("acrobot", 0.2j), ("pendubot", 0)])
def test_a_torque_arrow_circles_the_driven_hinge(name, motor):
    assert [hinge.fixed for hinge in sketched(equations_of(name), [0.0, 1.0]).hinges] == [True, False]
    radii = np.abs(painted(palette.EFFORT, posed(equations_of(name), [0.0, 1.0], [1])) - motor)
    assert radii.min() > 0.04 and radii.max() < 0.1


def test_the_quadrotor_flies_without_rails_and_shows_each_thrust():
    equations, q = equations_of("quadrotor"), [0.1, 0.05, 0.5]
    sketch, centre, arm = sketched(equations, q, [-1.0, 0.5]), 0.1 + 0.05j, rect(0.028, 0.5)
    (frame,), up = sketch.bodies, rect(1, 0.5 + pi / 2)
    assert np.array(sketch.thrusts) == pytest.approx(np.array([(centre - arm, up, 0), (centre + arm, up, 0.75)]))
    assert frame.ends == pytest.approx([centre, centre - arm, centre + arm])

    pose = posed(equations, q, [-1, 0.5])
    arrow = (painted(palette.EFFORT, pose) - centre - arm) / up
    assert arrow.real.min() > 0 and np.abs(arrow.imag).max() < 0.006
    assert (np.abs(painted(palette.STEEL, pose) - centre) < 0.06).all()


def test_links_are_found_without_bodies(derived):
    equations = derived(
        "a, b = m.hinge('a'), m.hinge('b'); m.tip = direction(a) + 2 * direction(-b); "
        "m.add_energy(m.rate(a)**2 + m.rate(b)**2)"
    )
    sketch, elbow = sketched(equations, [0.3, 1.0]), rect(1, 0.3)
    assert [(hinge.sense, hinge.fixed) for hinge in sketch.hinges] == [(1, True), (-1, False)]
    links = [point for body in sketch.bodies for point in (body.root, *body.ends)]
    assert links == pytest.approx([elbow, elbow + rect(2, -1), 0, elbow])


def test_a_rail_follows_a_curve_and_shows_a_voltage(derived):
    equations = derived(
        "x = m.slide('x'); m.tip = point(x, x**2); m.body('bead', mass=1, com=m.tip); "
        "m.add_force(x, -2 * m.input('voltage', 3, 'V'))"
    )
    track = np.array(sketched(equations, [0.0], [0.0]).rails[0].track)
    assert len(track) > 10 and track.imag == pytest.approx(track.real**2)
    arrow = painted(palette.EFFORT, posed(equations, [0.0], [1]))
    assert len(arrow) and arrow.real.max() < 0


def test_a_bead_on_a_rod_has_no_cable_and_a_wheel_turns(derived):
    equations = derived(
        "a, r, b = m.hinge('a'), m.slide('r', stops=(0.2, 1)), m.hinge('b'); m.tip = r * direction(a); "
        "m.body('rod', mass=1, com=direction(a) / 2, pivot=(0, 0), angle=a); "
        "m.body('wheel', mass=1, inertia=1, com=m.tip, angle=b)"
    )
    sketch = sketched(equations, [0.3, 0.5, 2.0])
    assert not sketch.cables and sketch.bodies[1].angle == 2
    assert sketch.rails[0].track == pytest.approx([rect(0.2, 0.3), rect(1, 0.3)])


def test_a_scene_of_its_own_never_looks_for_parts(monkeypatch):
    monkeypatch.setattr(Linkage, "__init__", lambda *_: pytest.fail("The linkage was worked out."))
    system = find_system("CartPendulum-v0")
    assert Painter(system.scene(), SMALL).draw(posed(system.equations, [0.0, 1.0])).min() < 100
