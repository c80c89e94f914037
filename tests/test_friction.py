"""Coulomb friction, against closed forms and MuJoCo."""

import gymnasium as gym
import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from own_systems import PREAMBLE
from support import ARM, BUILT_IN, CART, EXCAVATOR, assert_same, make, random_efforts, random_states, without_stops

from benchmarks.mujoco_models import mujoco_model
from lagrange_envs import evaluate, make_model

BLOCK = """
x = m.slide("block", friction=m.parameter("friction", 3, "N", "nonnegative"), max_effort=20)
m.tip = point(x, 0)
m.body("block", mass=2, com=m.tip)
m.add_energy(potential=m.parameter("stiffness", 0, "N/m", "nonnegative") * x**2 / 2)
"""


def rubbing(id, share=0.03):
    """Friction as a share of each effort limit, and on the cart's pole as much of its weight's torque."""
    model = make_model(id)
    sizes = [10, 0.5] if id == CART else model.effort_limits
    return {f"{joint.name}_friction": share * size for joint, size in zip(model.equations.JOINTS, sizes, strict=True)}


def test_a_block_follows_the_closed_forms(build):
    id = build(BLOCK, header=PREAMBLE)
    model, time = make_model(id), 0.02 * np.arange(101)

    sliding = np.minimum(time, 1.7 / 1.5)  # it halts within a step
    states = model.rollout([0, 1.7], np.zeros((100, 1)))
    assert_allclose(states, np.c_[1.7 * sliding - 0.75 * sliding**2, 1.7 - 1.5 * sliding], atol=1e-12)
    assert (states[57:] == [states[57, 0], 0]).all()

    assert not model.rollout([0, 0], np.full((100, 1), 2.999)).any()
    assert_allclose(model.rollout([0, 0], np.full((100, 1), -3.2))[:, 0], -0.05 * time**2, atol=1e-12)
    # Pushed back, it brakes with the push and friction together, and then speeds up with their difference.
    assert_allclose(model.rollout([0, 1], np.full((100, 1), -9.0))[-1, 1], -3 * (2 - 1 / 6), atol=1e-12)

    # On a spring, each half swing takes π/ω and is 2 f/k shorter, until the spring cannot overcome friction.
    model = make_model(id, {"stiffness": 50})
    states = model.rollout([1, 0], np.zeros((500, 1)))
    time = 0.02 * np.arange(501)
    swings = np.minimum(time * 5 // np.pi, 8)
    exact = (1 - 0.06 * (2 * swings + 1)) * np.cos(5 * time) + 0.06 * (-1) ** swings
    assert_allclose(states[:, 0], np.where(swings < 8, exact, 0.04), atol=2e-5)
    assert (states[260:] == [states[260, 0], 0]).all()


def test_a_load_that_grows_breaks_a_joint_loose_on_time(build):
    description = """
    x, y = m.slide("block", friction=3), m.slide("puller")
    m.tip = point(x, 0)
    m.add_energy(kinetic=m.rate(x) ** 2 / 2 + 1e9 * m.rate(y) ** 2, potential=100 * (y - x) ** 2 / 2)
    """
    states = make_model(build(description, header=PREAMBLE)).rollout([0, 0, 0, 0.61], np.zeros((15, 0)))
    since = (0.02 * np.arange(16) - 0.03 / 0.61).clip(0)
    assert_allclose(states[:, 2], 0.61 * (1 - np.cos(10 * since)), atol=2e-4)
    assert not states[:3, [0, 2]].any()


@pytest.mark.parametrize("id", [CART, ARM, EXCAVATOR])
def test_agrees_with_mujocos_frictionloss(id, rng):
    free = without_stops(id) | ({"bucket_width": 0} if id == EXCAVATOR else {})
    model = make_model(id, free | rubbing(id, 0.2))
    twin = mujoco_model(id, model.params, model.dt / 400)
    # MuJoCo's friction is soft, so it is made as hard as these steps allow.
    twin.dof_frictionloss, twin.dof_solref, twin.dof_solimp[:, :2] = model.friction, (model.dt / 200, 1), 0.9999
    has_stuck = False
    for state in random_states(make_model(id), rng, 3, speed=0.5):
        efforts, data, theirs = 0.5 * random_efforts(model, rng, 4).repeat(5, axis=0), mujoco.MjData(twin), [state]
        data.qpos, data.qvel = np.split(state, 2)
        for effort in efforts:
            data.ctrl = effort
            mujoco.mj_step(twin, data, 400)
            theirs.append([*data.qpos, *data.qvel])
        ours = model.rollout(state, efforts)
        assert_allclose(ours, theirs, atol=5e-3)
        assert np.abs(make_model(id, free).rollout(state, efforts) - theirs).max() > 0.3
        has_stuck |= (ours[:, twin.nv :] == 0).any()
    assert has_stuck


@pytest.mark.parametrize("id", [CART, ARM, EXCAVATOR])
def test_left_alone_it_loses_energy_and_comes_to_rest_for_good(id, rng):
    model = make_model(id, rubbing(id, 0.1) | ({"bucket_width": 0} if id == EXCAVATOR else {}))
    states = model.rollout(random_states(model, rng, 50), np.zeros((1000, len(model.effort_limits))))
    q, qd = np.split(states, 2, axis=-1)
    assert np.diff(model.energy(q, qd)).max() < 1e-9 * model.effort_limits.max()
    assert not qd[:, -100:].any() and not np.diff(q[:, -100:], axis=1).any()


def test_an_env_without_friction_is_unmoved_by_neighbours_that_have_it(rng):
    for id, name in ((CART, "cart_friction"), (ARM, "wrist_friction")):
        mixed, plain = gym.make_vec(id, 20, params={name: np.arange(20) % 2}), gym.make_vec(id, 20)
        mixed.reset(seed=0), plain.reset(seed=0)
        for action in rng.uniform(-1, 1, (30, *plain.action_space.shape)):
            mixed.step(action), plain.step(action)
        assert_same(mixed.state[::2], plain.state[::2])
        assert (mixed.state[1::2] != plain.state[1::2]).any(axis=1).all()


@pytest.mark.parametrize("id", BUILT_IN)
def test_params_observes_only_the_friction_that_the_env_was_made_with(id):
    first, second = (f"{joint.name}_friction" for joint in make_model(id).equations.JOINTS[:2])
    plain = make(id, observation=["params"]).observation_names
    assert not any(name.endswith("friction") for name in plain)
    env = make(id, observation=["params"], params={first: 0}, randomize={second: (0.1, 0.2)})
    assert env.observation_names == (*plain, first, second)
    env.set_options(randomize=None)
    env.set_params(**{first: 0.5})
    assert env.reset()[0][-2:].tolist() == [0.5, 0]


@pytest.mark.parametrize(
    ("id", "controller", "task"),
    [(CART, "lqr", "balance"), (ARM, "computed_torque", "reach"), (ARM, "pid", "reach"), (ARM, "ilqr", "reach")],
)
def test_controllers_cope_with_friction(id, controller, task):
    assert evaluate(id, controller, 5, task=task, params=rubbing(id)).summary["solved"].value == 1


def test_the_servo_overcomes_friction():
    env = make(ARM, action="position", params=rubbing(ARM, 0.1))
    env.reset(seed=0)
    for _ in range(150):
        env.step([1.0, 0.3, -0.5])
    assert_allclose((env.state[:3] - [1.0, 0.3, -0.5] + np.pi) % (2 * np.pi), np.pi, atol=1e-3)


def test_a_light_joint_beside_a_heavy_one_feels_its_own_forces(build):
    description = """
    lift, probe = m.slide("lift"), m.slide("probe", friction=5e-4 * m.gravity / 9.81, max_effort=1)
    m.tip = point(probe, lift)
    m.body("lift", mass=1e4, com=point(0, lift))
    m.body("probe", mass=0.02, com=m.tip)
    """
    id = build(description, header=PREAMBLE)
    assert make_model(id).step([0, 0, 0, 0], [1e-3])[3] == pytest.approx(5e-4)
    with pytest.raises(ValueError, match="friction of probe negative"):
        make_model(id, {"gravity": -1})
