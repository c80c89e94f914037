"""A Model as an argument of users' compiled functions."""

import gc
import os
import subprocess
import sys
import weakref

import gymnasium as gym
import numba
import numpy as np
import pytest
from own_systems import PREAMBLE

import lagrange_envs
from lagrange_envs.errors import SimulationError

CART = "CartPendulum-v0"
STATE, EFFORT = np.array([0.1, 0.5, -0.2, 1.0]), np.array([2.0])


@numba.njit
def step(model, state, effort):
    return model.step(state, effort)


def everything(model, state, effort, efforts):
    n, _ = model.sizes
    q, qd = state[:n], state[n:]
    return (
        (model.mass_matrix(q), model.coriolis_matrix(q, qd), model.gravity_forces(q), model.contact_forces(q, qd)),
        (model.forward_dynamics(q, qd, 2 * q), model.inverse_dynamics(q, qd, qdd=3 * q), model.energy(q, qd)),
        (model.tip_position(q), model.tip_jacobian(q), model.derivative(state, effort)),
        (model.step(effort=effort, state=state), model.rollout(state, efforts)),
        model.linearize(state, effort),
        model.linearize(state, effort, continuous=True),
        (model.dt, model.substeps, model.params["pole_length"], model.values),
        (model.effort_limits, model.friction, model.joint_limits, model.actuation_matrix),
    )


def test_every_method_and_attribute_is_as_in_python(rng):
    model = lagrange_envs.make_model(CART, {"pole_length": 0.3, "cart_friction": 0.5}, dt=0.05)
    arguments = model, STATE, EFFORT, rng.uniform(-20, 20, (30, 1))
    for compiled, plain in zip(numba.njit(everything)(*arguments), everything(*arguments), strict=True):
        for found, expected in zip(compiled, plain, strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)


def test_new_parameters_compile_nothing():
    short, long = (lagrange_envs.make_model(CART, {"pole_length": length}) for length in (0.2, 2.0))
    step(short, STATE, EFFORT)
    compiled = len(step.signatures)
    assert step(long, STATE, EFFORT).tolist() == long.step(STATE, EFFORT).tolist() != short.step(STATE, EFFORT).tolist()
    assert len(step.signatures) == compiled


@pytest.mark.parametrize(
    ("state", "effort"), [(np.arange(8, dtype=np.float32)[::-2], np.array([2])), ((0, 0.5, 1, -1.5), (2.0,))]
)
def test_any_layout_and_tuples_will_do(state, effort):
    model = lagrange_envs.make_model(CART)
    assert step(model, state, effort).tolist() == model.step(state, effort).tolist()


def test_lists_will_do():
    model = lagrange_envs.make_model(CART)
    with_lists = numba.njit(lambda model: model.step([0, 1, 0, 0], [2.0]))
    assert with_lists(model).tolist() == model.step([0, 1, 0, 0], [2.0]).tolist()


@pytest.mark.parametrize(
    ("state", "effort", "error", "message"),
    [
        (np.zeros(3), EFFORT, ValueError, r"state must have shape \(4,\)"),
        (STATE, np.zeros(0), ValueError, r"effort must have shape \(1,\)"),
        (STATE, np.array([np.nan]), ValueError, "effort must be finite"),
        (np.array([0, 1, 0, 1e9]), EFFORT, SimulationError, "diverged"),
        (np.zeros((2, 4)), EFFORT, numba.TypingError, r"state must be an array of shape \(4,\)"),
    ],
)
def test_wrong_input_raises(state, effort, error, message):
    with pytest.raises(error, match=message):
        step(lagrange_envs.make_model(CART, substeps=1), state, effort)


def test_a_model_with_parameters_for_each_env_is_refused():
    envs = gym.make_vec(CART, num_envs=2, params={"pole_length": [0.3, 0.4]})
    with pytest.raises(TypeError, match="one set of parameters"):
        step(envs.unwrapped.model, STATE, EFFORT)


def test_a_model_lives_as_long_as_compiled_code_holds_it():
    @numba.njit
    def later(model):
        yield model

    model = lagrange_envs.make_model(CART)
    alive, generator = weakref.ref(model), later(model)
    del model
    gc.collect()
    assert alive() is not None and next(generator) is alive()
    del generator
    gc.collect()
    assert alive() is None


def test_a_users_system_without_efforts_and_as_a_global(build):
    body = """
        x = m.slide("block", stops=(0, 1))
        m.tip = point(0, x)
        m.body("block", mass=1, com=m.tip)
    """
    model = lagrange_envs.make_model(build(body, header=PREAMBLE))
    fall = numba.njit(lambda height: model.step((height, 0.0), ()))
    assert fall(0.5) == pytest.approx([0.5 - 9.81 * 0.02**2 / 2, -9.81 * 0.02])
    assert fall(0.001).tolist() == [0, 0]


SCRIPT = """
import sys, numba, numpy as np, lagrange_envs

@numba.njit(cache=True, parallel=True)
def steps(model, states):
    after = np.empty((len(states), 4))
    for index in numba.prange(len(states)):
        row = model.step(states[index], (1.0,))
        for column in range(4):
            after[index, column] = row[column]
    return after

model = lagrange_envs.make_model("CartPendulum-v0", {"pole_length": float(sys.argv[1])})
assert not any("interop" in name for name in sys.modules)
states = np.random.default_rng(0).normal(size=(100, 4))
assert np.array_equal(steps(model, states), model.step(states, [1.0]))
print(len(steps.stats.cache_hits))
"""


def test_a_cached_parallel_function_serves_another_process_and_other_parameters(tmp_path):
    """Apart, too, because numba's threads would make later forks unsafe."""
    (tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    for length, hits in [("0.3", "0"), ("0.7", "1")]:
        command = [sys.executable, tmp_path / "script.py", length]
        run = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
        assert (run.stdout.strip(), run.returncode) == (hits, 0), run.stderr
