"""The model and the task in torch, JAX, CasADi and SymPy."""

import pickle
import subprocess
import sys

import casadi
import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import sympy as sp
import torch
from numpy.testing import assert_allclose
from support import ARM, CART, EXCAVATOR, MINI, make, random_efforts, random_states, without_stops

from lagrange_envs import extras, make_model
from lagrange_envs.interop import jax_library

SMOOTH = {
    "mass_matrix": "q",
    "coriolis_matrix": "q qd",
    "gravity_forces": "q",
    "forward_dynamics": "q qd tau",
    "inverse_dynamics": "q qd tau",
    "energy": "q qd",
    "tip_position": "q",
    "tip_jacobian": "q",
    "derivative": "state effort",
}
ARRAYS = {"torch": torch.tensor, "jax": jnp.asarray}
ROUGH = {"boom_friction": 400.0, "stick_friction": 300.0, "ground_height": 0.0}


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


@pytest.fixture
def as_on_a_device(monkeypatch):
    monkeypatch.setattr(jax_library.LIBRARY, "by_kernel", False)


def inputs(model, rng, count):
    state = random_states(model, rng, count, margin=0.05)
    q, qd = np.split(state, 2, axis=1)
    return {
        "state": state,
        "q": q,
        "qd": qd,
        "tau": rng.normal(size=q.shape),
        "effort": 0.9 * random_efforts(model, rng, count),
    }


def riding_the_stops(model, rng, count):
    """States after a while of one effort, so many are on stops, in soil or stuck, and new efforts."""
    efforts = random_efforts(model, rng, count, 1).repeat(30, axis=1) * rng.choice([0.02, 1], (count, 1, 1))
    return model.rollout(random_states(model, rng, count), efforts)[:, -1], 0.9 * efforts[:, 0] + 0.05 * random_efforts(
        model, rng, count
    )


@pytest.mark.parametrize("library", ARRAYS)
def test_every_method_equals_the_models_own(library, rng):
    model, changed = make_model(ARM), make_model(ARM, {"payload_mass": 0.4, "wrist_damping": 5})
    face, given = model.using(library), inputs(model, rng, 6)
    given |= {"efforts": random_efforts(model, rng, 6, 4)}
    params = {"wrist_damping": 5.0, "payload_mass": ARRAYS[library](np.float64(0.4))}
    for name, names in (
        SMOOTH | {"contact_forces": "q qd", "step": "state effort", "rollout": "state efforts"}
    ).items():
        values = [given[each].reshape(2, 3, *given[each].shape[1:]) for each in names.split()]
        result = getattr(face, name)(*map(ARRAYS[library], values), params=params)
        assert_allclose(np.asarray(result), getattr(changed, name)(*values), rtol=1e-12, atol=1e-12, strict=True)
    for continuous in (False, True):
        ours = face.linearize(ARRAYS[library](given["state"]), given["effort"][0], continuous, params)
        for found, wanted in zip(ours, changed.linearize(given["state"], given["effort"][0], continuous), strict=True):
            assert_allclose(found, wanted, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("library", ARRAYS)
def test_leading_axes_parameters_for_each_env_and_float32(library, rng):
    lengths, array = np.linspace(0.1, 1, 5), ARRAYS[library]
    model, each = make_model(CART), make_model(CART, {"pole_length": lengths})
    states = random_states(model, rng, 3)[:, None]
    for result in (
        each.using(library).step(array(states), [2]),
        model.using(library).step(array(states), [2], {"pole_length": array(lengths)}),
    ):
        assert np.array_equal(result, each.step(states, [2]))
    single = np.asarray(model.using(library).step(array(np.float32(states[0, 0])), np.ones(1)))
    assert single.dtype == np.float32
    assert_allclose(single, model.step(states[0, 0], [1]), atol=1e-5)
    assert model.using(library).rollout(array(np.zeros((0, 4))), np.zeros((3, 1))).shape == (0, 4, 4)
    assert pickle.loads(pickle.dumps(model.using(library))).dt == 0.02


@pytest.mark.parametrize(("id", "params", "name"), [(CART, {}, "pole_length"), (EXCAVATOR, ROUGH, "stick_friction")])
def test_torchs_gradcheck_at_stops_in_soil_and_with_friction(id, params, name, rng):
    model = make_model(id, params)
    face, (states, efforts), scale = model.using("torch"), riding_the_stops(model, rng, 200), model.effort_limits

    def step(state, share, factor):
        return face.step(state, share * torch.tensor(scale), {name: factor * model.params[name]})

    point = [torch.tensor(each, requires_grad=True) for each in (states, efforts / scale, 1.0 + 0 * scale[0])]
    weights = rng.normal(size=states.shape)
    gradients = torch.autograd.grad(step(*point), point, torch.tensor(weights))
    assert all(0 < each.abs().max() < 1e4 for each in gradients)
    a, b = model.linearize(states, efforts / scale * scale)
    assert_allclose(gradients[0], np.einsum("ni,nij->nj", weights, a), rtol=1e-5, atol=1e-5)
    assert_allclose(gradients[1], np.einsum("ni,nij->nj", weights, b) * scale, rtol=1e-5, atol=1e-5)

    given = inputs(model, rng, 4)
    point = [
        torch.tensor(each, requires_grad=True) for each in (given["state"], given["effort"] / scale, 1.0 + 0 * scale[0])
    ]
    assert torch.autograd.gradcheck(step, point, check_forward_ad=id == CART)


def test_second_derivatives_and_torchs_transforms(rng):
    model = make_model(CART)
    face, state = model.using("torch"), torch.tensor(random_states(model, rng, 3), requires_grad=True)
    length = torch.tensor(0.7, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x, p: face.derivative(x, [1], {"pole_length": p}), (state, length))
    jacobians = torch.func.vmap(torch.func.jacrev(lambda x: face.step(x, [1])))(state)
    assert_allclose(jacobians.detach(), model.linearize(state.detach(), [1])[0], atol=1e-12)


def test_jaxs_transforms(rng):
    model = make_model(CART)
    face, states, efforts = model.using("jax"), random_states(model, rng, 5), random_efforts(model, rng, 5, 8)
    for transform in (jax.jacfwd, jax.jacrev):
        jacobians = jax.jit(jax.vmap(transform(face.step), (0, None)))(states, efforts[0, 0])
        assert_allclose(jacobians, model.linearize(states, efforts[0, 0])[0], atol=1e-12)
    assert_allclose(jax.hessian(face.energy, 1)(states[0, :2], states[0, 2:]), model.mass_matrix(states[0, :2]))

    ahead, behind = (model.linearize(states[0] + sign * 1e-6 * np.eye(4), [1])[0] for sign in (1, -1))
    curvature = jax.hessian(lambda state: face.step(state, [1])[3])(states[0])
    assert_allclose(curvature, (ahead - behind)[:, 3] / 2e-6, atol=1e-8)

    def miss(length):
        return (face.rollout(states, efforts, {"pole_length": length})[:, -1] ** 2).sum()

    slope = (miss(0.5 + 1e-6) - miss(0.5 - 1e-6)) / 2e-6
    assert_allclose(jax.vmap(jax.grad(miss))(jnp.array([0.5, 0.5])), slope, rtol=1e-6)


def test_the_memory_of_a_gradient_is_a_few_states_for_each_step():
    gradient = jax.jit(jax.grad(lambda efforts: make_model(CART).using("jax").rollout(np.zeros(4), efforts).sum()))
    for steps in (100, 1000):
        used = gradient.lower(np.zeros((50, steps, 1))).compile().memory_analysis().temp_size_in_bytes
        assert used < 4 * (50 * steps * 4 * 8)


@pytest.mark.parametrize(("id", "params"), [(CART, {"pole_length": 0.1}), (CART, {"cart_friction": 2.0})])
def test_jaxs_own_operations_give_what_the_kernels_do(id, params, rng, as_on_a_device):
    model = make_model(id, params)
    face, (states, efforts) = model.using("jax"), riding_the_stops(model, rng, 30)
    assert "custom_call" not in jax.jit(face.step).lower(states, efforts).as_text()
    reached, pull = jax.vjp(face.step, states, efforts)
    assert_allclose(reached, model.step(states, efforts), atol=1e-9)
    for gradient, jacobian in zip(pull(jnp.ones(states.shape)), model.linearize(states, efforts), strict=True):
        assert_allclose(gradient, jacobian.sum(axis=1), atol=1e-7)


@pytest.mark.parametrize("id", [CART, ARM, MINI])
def test_casadi(id, rng):
    model = make_model(id, without_stops(id) if id == ARM else {})
    face, changed = model.using("casadi"), make_model(id, {**model.params, "gravity": 3.0}, substeps=model.substeps)
    given = {name: rows[0] for name, rows in inputs(make_model(id), rng, 1).items()}
    for name, names in SMOOTH.items():
        values = [given[each] for each in names.split()]
        for kind in (casadi.SX, casadi.MX):
            *symbols, gravity = (kind.sym("x", np.size(each)) for each in (*values, 0))
            function = casadi.Function("f", [*symbols, gravity], [getattr(face, name)(*symbols, {"gravity": gravity})])
            wanted = getattr(changed, name)(*values)
            assert_allclose(function(*values, 3), np.reshape(wanted, (*wanted.shape, 1, 1)[:2]), rtol=1e-10, atol=1e-10)
    if id != MINI:  # whose actuators have limits that the smooth step lacks
        state, efforts, params = given["state"], random_efforts(model, rng, 5), {"gravity": 3}
        assert_allclose(face.rollout(state, efforts, params), changed.rollout(state, efforts), atol=1e-10)
        for found, wanted in zip(
            face.linearize(state, efforts[0], params=params), changed.linearize(state, efforts[0]), strict=True
        ):
            assert_allclose(found, wanted, atol=1e-10)


def test_sympy(rng):
    x, theta, m, length = sp.symbols("x theta m l")
    mass = make_model(CART).using("sympy").mass_matrix((x, theta), {"pole_mass": m, "pole_length": length})
    coupling = -m * length * sp.cos(theta)
    assert mass == sp.Matrix([[1 + m, coupling], [coupling, m * length**2]])

    model = make_model(ARM)
    given = {name: rows[0] for name, rows in inputs(model, rng, 1).items()}
    for name, names in SMOOTH.items():
        symbols = [sp.symbols(f"{each}:{len(given[each])}") for each in names.split()]
        function = sp.lambdify(symbols, getattr(model.using("sympy"), name)(*symbols), cse=True)
        values = [given[each] for each in names.split()]
        assert_allclose(np.squeeze(function(*values)), getattr(model, name)(*values), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("library", [*ARRAYS, "casadi", "sympy"])
def test_a_tasks_residuals_and_cost(library, rng):
    for id, goal in ((CART, None), (ARM, [0.3, 0.4])):
        env = make(id, cost_weights={"effort": 2.0})
        given, face = inputs(env.model, rng, 1), env.task.using(library)
        state, effort, array = given["state"][0], given["effort"][0], ARRAYS.get(library, list)
        assert float(face.cost(array(state), effort, goal)) == pytest.approx(env.task.cost(state, effort, goal))
        found, wanted = face.residuals(array(state), effort, goal), env.task.residuals(state, effort, goal)
        assert list(found) == list(wanted)
        for name, entries in wanted.items():
            assert_allclose(np.ravel(np.asarray(found[name])).astype(float), entries)
    with pytest.raises(ValueError, match="need a goal"):
        face.cost(state, effort)


def test_a_system_with_no_efforts(build):
    header = "from lagrange_envs.derivation import *\nmechanism = m = Mechanism()\n"
    model = make_model(build("m.tip = point(0, m.slide('drop'))\nm.body('ball', mass=1, com=m.tip)", header=header))
    for library in (*ARRAYS, "casadi"):
        states = model.using(library).rollout([0, 0], np.zeros((5, 0)))
        assert_allclose(np.asarray(states)[-1], [-9.81 * 0.01 / 2, -0.981], rtol=1e-6)


@pytest.mark.parametrize(
    ("library", "call", "message"),
    [
        ("numpy", None, "Valid choices: torch, jax, casadi, sympy"),
        *((each, lambda face: face.mass_matrix([0, 0, 0]), r"q must") for each in (*ARRAYS, "casadi", "sympy")),
        *((each, lambda face: face.energy([0, 0], "ab"), "qd must") for each in (*ARRAYS, "casadi", "sympy")),
        *((each, lambda face: face.rollout([0] * 4, [[1, 2]]), "efforts must") for each in (*ARRAYS, "casadi")),
        ("jax", lambda face: face.mass_matrix([0, 0], {"pole_lenght": 1}), "pole_length"),
        ("torch", lambda face: face.mass_matrix([0, 0], {"pole_mass": -1}), "pole_mass must be positive"),
        ("jax", lambda face: face.step(np.zeros((3, 4)), np.zeros((2, 1))), "do not broadcast"),
        ("torch", lambda face: face.mass_matrix(torch.zeros(2, device="meta")), "on the CPU only"),
        ("torch", lambda face: face.mass_matrix(torch.zeros(2, dtype=torch.float16)), "float32 or float64"),
        ("casadi", lambda face: face.contact_forces([0, 0], [0, 0]), "not smooth"),
        ("sympy", lambda face: face.step([0] * 4, [0]), "SymPy has no step"),
    ],
)
def test_bad_input_is_named(library, call, message):
    with pytest.raises(ValueError, match=message):
        call(make_model(CART).using(library))


def test_symbols_refuse_a_batchs_model():
    with pytest.raises(ValueError, match="one env"):
        gym.make_vec(CART, 2, params={"pole_mass": [1, 2]}).model.using("casadi").mass_matrix([0, 0])


def test_a_missing_library_names_its_extra(monkeypatch):
    monkeypatch.setattr(extras.importlib.util, "find_spec", lambda name: None)
    for library, extra in (("torch", "torch"), ("jax", "jax"), ("casadi", "casadi"), ("sympy", "derive")):
        with pytest.raises(ModuleNotFoundError, match=f"`{extra}` extra"):
            make_model(CART).using(library)


def test_no_library_is_imported_until_it_is_used():
    code = f"""
import sys, lagrange_envs
lagrange_envs.make_functional, lagrange_envs.make_model({CART!r}).using("casadi").mass_matrix([0, 0])
print(sorted({{"torch", "jax", "sympy", "casadi"}} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "['casadi']\n"


def test_jaxs_disk_cache_serves_another_process(tmp_path):
    program = f"""
import jax, lagrange_envs, numpy as np
jax.config.update("jax_compilation_cache_dir", {str(tmp_path)!r})
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
step = jax.jit(lagrange_envs.make_model({CART!r}).using("jax").step)
print(step(np.float32([0, 1, 0, 0]), np.float32([2])))
"""
    runs = []
    for _ in range(2):
        output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
        runs.append((output, sorted(path.name for path in tmp_path.iterdir())))
    assert runs[0] == runs[1] and runs[0][1]
