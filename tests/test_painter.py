"""The painter, the scenes and the window, on poses built from the documented geometry."""

import copy
import os
import pickle
import subprocess
import sys
import tracemalloc
from cmath import rect

import numpy as np
import pytest

from lagrange_envs.rendering import palette
from lagrange_envs.rendering.canvas import Canvas, Viewport
from lagrange_envs.rendering.painter import Painter
from lagrange_envs.rendering.scene import Pose, Scene
from lagrange_envs.rendering.shapes import Bar, Disc, Polygon
from lagrange_envs.systems.cart_pendulum.scene import CartPendulumScene
from lagrange_envs.systems.excavator.scene import ExcavatorScene
from lagrange_envs.systems.rpr_arm.scene import RPRArmScene

FULL, SMALL = (600, 400), (84, 84)


def chain_pose(params, q, bodies, joints):
    """Each body runs from one joint to the next, and the last joint is the tip."""
    points = np.array([(joint.real, joint.imag) for joint in joints])
    pivots = dict(zip(bodies, map(tuple, points[:-1].tolist()), strict=True))
    coms = dict(zip(bodies, map(tuple, (points[:-1] / 2 + points[1:] / 2).tolist()), strict=True))
    return Pose(params, q, [0.0] * len(q), pivots, coms, tuple(points[-1].tolist()), (-1.3, 1.3, -1.3, 1.3))


def cart(q=(0.0, 0.5), **changes):
    params = {"pole_length": 0.5, "rail_limit": 2.4} | changes
    tip = q[0] + 1j * rect(params["pole_length"], q[1])
    return chain_pose(params, q, ("cart", "pole"), (q[0], q[0], tip))


def arm(q=(0.5, 0.3, -0.9), **changes):
    params = {
        "link1_length": 0.5,
        "link3_length": 0.3,
        "slide_angle": 0.0,
        "slide_min": 0.0,
        "slide_max": 0.5,
    }
    params |= {"link2_mass": 1.0, "link3_mass": 0.5, "payload_mass": 0.0} | changes
    heading = q[0] + params["slide_angle"]
    steps = (
        0j,
        rect(params["link1_length"], q[0]),
        rect(q[1], heading),
        rect(params["link3_length"], heading + q[2]),
    )
    return chain_pose(params, q, ("link1", "link2", "link3", "payload"), np.cumsum([*steps, 0]))


def excavator(q=(0.5, -1.2, -0.9), **changes):
    links = {"boom": (2.05, -0.47, 1.09), "stick": (1.05, -2.58, -0.51), "bucket": (0.567, -2.87, 0.78)}
    params = {"ground_height": -0.957}
    for link, figures in links.items():
        params |= zip((f"{link}_length", f"{link}_min", f"{link}_max"), figures, strict=True)
    params |= changes
    steps = map(rect, [params[f"{link}_length"] for link in links], np.cumsum(q))
    return chain_pose(params, q, links, np.cumsum([0j, *steps]))


SYSTEMS = {
    "cart": (CartPendulumScene(), cart),
    "arm": (RPRArmScene(), arm),
    "excavator": (ExcavatorScene(), excavator),
    "default": (Scene(), arm),
}
every_scene = pytest.mark.parametrize(("scene", "make_pose"), SYSTEMS.values(), ids=SYSTEMS)
both_sizes = pytest.mark.parametrize("size", [FULL, SMALL], ids=str)


def busy(pose):
    path = np.linspace((0.2, -0.8), (1.0, 0.9), 50)
    trace = [tuple(point) for point in np.linspace((1.0, -0.6), pose.tip, 40).tolist()]
    return pose._replace(effort=[0.6] * len(pose.q), goal=(0.9, 0.7), tolerance=0.05, path=path, trace=trace)


def pixels_of(colour, frame):
    """Where `frame` is close to `colour`, as column + row·j."""
    rows, columns = np.nonzero(np.abs(frame.astype(int) - colour).max(axis=-1) < 30)
    return columns + 1j * rows


def pixel_at(point, scene, pose, size):
    viewport = Viewport.fit(scene.view(pose.params, pose.extent), size)
    return viewport.origin + viewport.scale * complex(*point).conjugate()


def run_python(code):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYGAME")}
    environment["SDL_VIDEODRIVER"] = "dummy"
    result = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@every_scene
@pytest.mark.parametrize("size", [(16, 16), (85, 83), (4096, 16), (16, 4096), (900, 700)], ids=str)
def test_frames_have_the_asked_size(scene, make_pose, size):
    frame = Painter(scene, size).draw(busy(make_pose()))
    assert frame.shape == (size[1], size[0], 3)
    assert frame.dtype == np.uint8 and frame.flags.c_contiguous
    assert frame.min() < 200


@every_scene
def test_a_frame_depends_on_its_pose_alone_and_belongs_to_the_caller(scene, make_pose):
    painter, pose = Painter(scene, SMALL), busy(make_pose())
    kept = painter.draw(pose)
    expected = kept.copy()
    others = (
        make_pose(),
        pose._replace(path=pose.path[::2] / 2),
        busy(make_pose(rail_limit=1.0, slide_max=0.9, ground_height=-0.7)),
    )
    for other in others:
        assert np.array_equal(painter.draw(other), Painter(scene, SMALL).draw(other))
        painter.draw(pose)[:] = 0
    assert np.array_equal(kept, expected)
    for twin in (painter, copy.deepcopy(painter), pickle.loads(pickle.dumps(painter))):
        assert np.array_equal(twin.draw(pose), expected)


def test_draws_into_one_row_of_a_batch():
    painter, batch = Painter(RPRArmScene(), SMALL), np.zeros((3, 84, 84, 3), np.uint8)
    painter.draw(arm(), out=batch[1])
    assert np.array_equal(batch[1], painter.draw(arm()))
    assert not batch[::2].any()
    for unfit in (batch, batch[0, ::-1], batch[0].astype(float)):
        with pytest.raises(ValueError, match="C-contiguous uint8"):
            painter.draw(arm(), out=unfit)


@both_sizes
@pytest.mark.parametrize("theta", [0.6, -0.6, 2.5])
def test_a_positive_pole_angle_leans_left(size, theta):
    scene, pose = CartPendulumScene(), cart((1.0, theta))
    frame = Painter(scene, size).draw(pose)
    pole = pixels_of(palette.AMBER, frame).mean() - pixel_at((1, 0), scene, pose, size)
    assert np.arctan2(-pole.real, -pole.imag) == pytest.approx(theta, abs=0.1)


def test_small_frames_show_a_fraction_of_the_balancing_tolerance():
    painter = Painter(CartPendulumScene(), SMALL)
    upright, leaning = (painter.draw(cart((0.0, theta))).astype(int) for theta in (0.0, 0.02))
    assert np.abs(upright - leaning).max() > 30


@every_scene
@both_sizes
def test_the_goal_is_drawn_where_it_is(scene, make_pose, size):
    pose = make_pose()._replace(goal=(0.9, -0.4), tolerance=0.05)
    marker = pixels_of(palette.GOAL, Painter(scene, size).draw(pose))
    assert len(marker) >= 9
    assert abs(marker.mean() - pixel_at(pose.goal, scene, pose, size)) < 2


def test_the_teeth_end_at_the_tip():
    scene, pose = ExcavatorScene(), excavator((0.6, -0.6, 0.0))
    dark = pixels_of(palette.INK, Painter(scene, (1200, 800)).draw(pose))
    assert abs(dark[dark.real.argmax()] - pixel_at(pose.tip, scene, pose, (1200, 800))) < 3


@pytest.mark.parametrize(
    ("system", "joint"),
    [("cart", 0), *((system, joint) for system in ("arm", "excavator") for joint in range(3))],
)
def test_effort_shows_its_size_and_sign(system, joint):
    scene, make_pose = SYSTEMS[system]
    painter, pose = Painter(scene, FULL), make_pose()
    idle, weak, strong, opposite = (
        set(pixels_of(palette.EFFORT, painter.draw(pose._replace(effort=effort * np.eye(len(pose.q))[joint]))))
        for effort in (0.0, 0.3, 0.6, -0.6)
    )
    assert len(idle) < len(weak) < len(strong)
    assert len((strong & opposite) - idle) < len(strong - idle) / 2


@pytest.mark.parametrize("system", ["cart", "arm", "excavator"])
def test_the_picture_follows_the_geometry(system):
    scene, make_pose = SYSTEMS[system]
    painter, params = Painter(scene, FULL), make_pose().params
    frame = painter.draw(make_pose())
    for name in params.keys() & {"rail_limit", "slide_min", "slide_max", "payload_mass", "ground_height"}:
        assert not np.array_equal(painter.draw(make_pose(**{name: params[name] + 0.2})), frame), name


@pytest.mark.parametrize("field", ["path", "trace"])
def test_the_excavator_shows_its_path_and_trace(field):
    painter, pose = Painter(ExcavatorScene(), FULL), excavator()
    changed = painter.draw(pose._replace(**{field: getattr(busy(pose), field)})) != painter.draw(pose)
    assert changed.any(axis=-1).sum() > 50


@every_scene
@both_sizes
def test_extreme_poses_and_parameters_are_drawn(scene, make_pose, size):
    painter, usual = Painter(scene, size), make_pose()
    poses = [make_pose([value] * len(usual.q)) for value in (0.0, 50.0, -1e9, 1e30, np.nan)]
    poses += [make_pose(**{name: value}) for name in usual.params for value in (0.0, 1e-6, 1e4)]
    for pose in poses:
        assert painter.draw(busy(pose)).min() < 255
    odd = {"path": np.zeros((1, 2)), "goal": (1e12, 0.0), "tolerance": 1e3, "trace": [(np.nan, 0.0)] * 9}
    assert np.array_equal(
        painter.draw(usual._replace(**odd, effort=[np.nan] * len(usual.q)))[0], painter.draw(usual)[0]
    )


def test_the_backdrop_cache_is_bounded():
    painter = Painter(CartPendulumScene(), (1000, 1000))
    tracemalloc.start()
    for step in range(40):
        painter.draw(cart(rail_limit=2 + step / 40))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 20 * 3e6


@pytest.mark.parametrize(
    "make_shape",
    [
        lambda at: Disc(at, 4, (0, 0, 0)),
        lambda at: Bar(at - 9 - 3j, at + 9 + 3j, 2, (0, 0, 0)),
        lambda at: Polygon((-9 - 4j, 9 - 4j, 9 + 4j, -9 + 4j), (0, 0, 0), None, at, 0.4),
    ],
)
def test_shapes_are_anti_aliased_and_move_by_fractions_of_a_pixel(make_shape):
    viewport = Viewport.fit((-16, 16, -16, 16), (32, 32))
    for height in (0.0, 0.25, 0.5, 0.75):
        frame = viewport.blank()
        Canvas(frame, viewport).draw([make_shape(1j * height)])
        ink = 255 - frame[..., 0]
        assert len(np.unique(ink)) > 4
        assert 15.5 - np.average(np.arange(32), weights=ink.sum(axis=1)) == pytest.approx(height, abs=0.2)


@every_scene
def test_diagrams_carry_labels_and_no_effort(scene, make_pose):
    diagram = Painter(scene, (301, 203)).diagram(busy(make_pose()))
    assert diagram.shape == (203, 301, 3) and diagram.dtype == np.uint8
    assert diagram.min() < 100, "the picture is paled, so only labels are dark"
    assert np.array_equal(diagram, Painter(scene, (301, 203)).diagram(make_pose()))


def test_scenes_load_no_heavy_library():
    run_python("""
import sys
import lagrange_envs.rendering.scene
assert not {"numba", "sympy"} & sys.modules.keys()
for system in ("cart_pendulum", "rpr_arm", "excavator"):
    __import__(f"lagrange_envs.systems.{system}.scene")
assert not {"pygame", "matplotlib"} & sys.modules.keys()
""")


def test_windows_are_silent_and_independent():
    printed = run_python("""
import numpy as np
from lagrange_envs.rendering.window import Window
import pygame

frame = np.zeros((20, 30, 3), np.uint8)
first, second = Window("first", (30, 20), 1000), Window("second", (30, 20), 1000)
first.show(frame)
second.show(frame)
assert not pygame.mixer.get_init()

foreign = pygame.display.set_mode((8, 8))
first.close()
first.close()
second.show(frame)
foreign.fill(0)

pygame.display.quit()  # as Gymnasium's environments close
pygame.quit()
pygame.display.init()
second.show(frame)
first.show(frame)
second.close()
""")
    assert printed == ""
