"""Bad input gets an error that names the cause and changes nothing; good input works in any form."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import ARM, CART, EXCAVATOR, assert_same, make

from lagrange_envs import make_model
from lagrange_envs.episode.options import OPTION_NAMES
from lagrange_envs.errors import SimulationError

JUNK = st.one_of(
    st.none(), st.booleans(), st.text(max_size=3), st.floats(), st.integers(), st.complex_numbers(),
    st.lists(st.floats() | st.lists(st.integers(-2, 2), max_size=3), max_size=4),
    st.dictionaries(st.sampled_from(["gravity", "effort", "force", 1]), st.floats() | st.text(max_size=1)),
    arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=6)),
)  # fmt: skip
METHODS = {
    "mass_matrix": [3], "coriolis_matrix": [3, 3], "gravity_forces": [3], "forward_dynamics": [3, 3, 3],
    "inverse_dynamics": [3, 3, 3], "contact_forces": [3, 3], "energy": [3, 3], "tip_position": [3],
    "tip_jacobian": [3], "derivative": [6, 3], "step": [6, 3], "linearize": [6, 3], "rollout": [6, 3],
}  # fmt: skip


def memory(env):
    snapshot = env.snapshot()
    return [dict(snapshot.changeable), snapshot.nominal, *(rows.tobytes() for rows in snapshot.tables.values())]


def forms(array):
    """The same whole numbers, as users might hold them."""
    frozen = array.astype(float)
    frozen.flags.writeable = False
    strided = np.repeat(array.astype(np.float32), 2, axis=-1)[..., ::2]
    dtypes = [array.astype(dtype) for dtype in ("i1", "f2", "f4", ">f4", ">f8")]
    return [array.tolist(), frozen, strided, np.asfortranarray(frozen), np.flip(np.flip(frozen).copy()), *dtypes]


@pytest.mark.parametrize(
    ("id", "options", "message"),
    [
        (CART, {"params": {"pole_lenght": 1}}, "Did you mean 'pole_length'"),
        (CART, {"params": {"pole_mass": 0}}, "pole_mass must be positive"),
        (CART, {"params": {"pole_mass": np.nan}}, "pole_mass must be finite"),
        (CART, {"params": {"pole_mass": "1"}}, "pole_mass must hold real numbers"),
        (CART, {"params": {"pole_mass": [1, 2]}}, "one for each env"),
        (CART, {"params": {"pole_damping": 1e9}}, "too stiff.*Shorten dt"),
        (CART, {"params": {"pole_damping": [0, 1e9, 0]}}, "env 1 are too stiff"),
        (CART, {"randomize": {"pole_damping": (0, 1e9)}}, "randomize are too stiff"),
        (ARM, {"params": {"link3_inertia": 0, "link3_com_distance": 0}}, "no inertia"),
        (ARM, {"params": {"slide_min": 0.6}}, "slide_min .* must be below slide_max"),
        (ARM, {"randomize": {"slide_min": (0, 0.6)}}, "slide_min .* must be below slide_max"),
        (ARM, {"randomize": {"payload_mass": (1, 0)}}, r"must be \(low, high\)"),
        (ARM, {"randomize": {"payload_mass": (-1, 0)}}, "must be nonnegative"),
        (EXCAVATOR, {"params": {"soil_friction_angle": 35}}, "at most 1.5"),
        (CART, {"acton_delay": 1}, "Did you mean 'action_delay'"),
        (CART, {"task": "reach"}, "Valid choices: swingup, balance"),
        (CART, {"reward": "shaped"}, "Valid choices: dense, sparse, quadratic"),
        (CART, {"reward": "quadratic", "duration": np.inf}, "finite duration"),
        (CART, {"cost_weights": {"angle": -1}}, "cost_weights"),
        (CART, {"observation": "goal_dict"}, "needs a fixed goal"),
        (ARM, {"observation": "goal_dict", "task": "track"}, "needs a fixed goal"),
        (ARM, {"observation": "goal_dict", "reward": min}, "no reward function"),
        (ARM, {"observation": "goal_dict", "cost_weights": {"effort": 1}}, "would do nothing"),
        (CART, {"observation": ["goal"]}, "Unknown feature 'goal'"),
        (CART, {"observation": {"policy": []}}, "at least one feature"),
        (CART, {"observation": "pixels", "sensor_noise": {"pole_angle": 1}}, "does not act on"),
        (CART, {"action_levels": 5}, "needs action='discrete'"),
        (CART, {"action_delay": 1001}, "from 0 to 1,000"),
        (CART, {"action_delay": 0.5}, "whole number"),
        (CART, {"substeps": 10_001}, "from 1 to 10,000"),
        (CART, {"dt": 0}, "dt must be"),
        (CART, {"duration": 0.001}, "duration must be"),
        (CART, {"push": {"force": 1}}, "duration, rate missing"),
        (CART, {"render_size": (600, 5000)}, "from 16 to 4,096"),
        (CART, {"num_envs": 2**24 + 1}, "from 1 to 16,777,216"),
        (CART, {"num_envs": 2**24, "action_delay": 1000}, "GiB at most"),
        (CART, {"num_envs": 2**20, "observation": "pixels"}, "GiB at most"),
        (CART, {"threads": 0}, "threads"),
        (CART, {"autoreset_mode": "sometimes"}, "autoreset_mode"),
    ],
)
def test_bad_options_are_refused_by_name(id, options, message):
    with pytest.raises(ValueError, match=message):
        gym.make_vec(id, **{"num_envs": 3} | options)


def test_batch_options_are_refused_on_a_single_env():
    with pytest.raises(ValueError, match="batches only"):
        gym.make(CART, threads=2)


@settings(max_examples=300)
@given(st.sampled_from(OPTION_NAMES), JUNK)
def test_any_option_value_works_or_raises_value_error(name, value):
    try:
        env = gym.make_vec(ARM, 3, **{name: value})
        env.reset(seed=0)
        observation = env.step(np.ones((3, 3)))[0]
    except ValueError as error:
        assert "truth value" not in str(error)
    else:
        assert observation in env.observation_space


@settings(max_examples=400)
@given(st.sampled_from([None, 3]), st.integers(0, 9), JUNK)
def test_any_argument_works_or_raises_and_changes_nothing(count, which, value):
    env = gym.make_vec(ARM, count, action_delay=1) if count else make(ARM, action_delay=1)
    env.reset(seed=0)
    before = memory(env)
    calls = [
        lambda: env.step(value),
        lambda: env.reset(seed=value),
        lambda: env.reset(seed=1, options=value),
        *(lambda key=key: env.reset(seed=1, options={key: value}) for key in ("state", "goal", "reset_mask")),
        lambda: env.set_params(link1_mass=3, payload_mass=value),
        lambda: env.set_options(action_noise=0.1, randomize=value),
        lambda: env.restore(value),
        lambda: env.goal_at(value),
    ]
    try:
        calls[which]()
    except ValueError:
        assert_same(memory(env), before)
    assert np.isfinite(env.state).all()


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("options", "bad", "message"),
    [({}, np.nan, "env 19999 .* NaN"), *(({"action": "discrete"}, bad, "from 0 to 2") for bad in (-1, 3, 0.5, np.nan))],
)
def test_one_bad_action_changes_no_env(options, bad, message, threads):
    env = gym.make_vec(CART, 20_000, threads=threads, **options)
    env.reset(seed=0)
    before, actions = memory(env), np.ones(env.action_space.shape, np.float32)
    actions[-1] = bad
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    for shape in [(), (1,), (20_000, 2), (1, 20_000)]:
        with pytest.raises(ValueError, match="shape"):
            env.step(np.ones(shape, np.float32))
    assert_same(memory(env), before)


@pytest.mark.parametrize("count", [None, 5])
def test_actions_in_any_form_give_the_same_step(count, rng):
    env = gym.make_vec(ARM, count) if count else make(ARM)
    results = []
    for action in forms(rng.integers(-1, 2, env.action_space.shape)):
        env.reset(seed=0)
        results.append(env.step(action))
    assert_same(results[1:], results[:-1])


@pytest.mark.parametrize("name", METHODS)
def test_model_inputs_in_any_form_or_batch_give_the_same_result(name, rng):
    model = make_model(ARM)
    method = getattr(model, name)
    steps = [(), (4,)] if name == "rollout" else [()] * 3
    inputs = [rng.integers(-2, 3, (2, 11, *extra, size)) for size, extra in zip(METHODS[name], steps, strict=False)]
    results = [method(*form) for form in zip(*map(forms, inputs), strict=True)]
    assert_same(results[1:], results[:-1])
    whole = results[0] if name == "linearize" else (results[0],)
    for row in zip(*(forms(array[1, 7]) for array in inputs), strict=True):
        one = method(*row)
        assert_same(one if name == "linearize" else (one,), tuple(part[1, 7] for part in whole))
    assert_same(method(inputs[0][0], *inputs[1:]), method(inputs[0][[0, 0] if inputs[1:] else 0], *inputs[1:]))
    empty = method(*(array[:0] for array in inputs))
    assert (empty[0] if name == "linearize" else empty).shape == (0, *whole[0].shape[1:])


@settings(max_examples=300)
@given(st.sampled_from(list(METHODS)), st.integers(0, 2), JUNK)
def test_model_methods_return_finite_numbers_or_raise_value_error(name, position, value):
    inputs = [np.zeros((2, size)) for size in METHODS[name]]
    inputs[position % len(inputs)] = value
    try:
        result = getattr(make_model(ARM), name)(*inputs)
    except ValueError:
        return
    assert all(np.isfinite(part).all() for part in (result if name == "linearize" else [result]))


def test_a_model_is_immutable_and_pickles():
    model = make_model(ARM, {"payload_mass": 1}, dt=0.1)
    with pytest.raises(AttributeError):
        model.dt = 1
    with pytest.raises(TypeError):
        model.params["gravity"] = 0
    with pytest.raises(ValueError, match="read-only"):
        model.effort_limits[0] = 0
    assert_same(pickle.loads(pickle.dumps(model)).step(np.ones(6), np.ones(3)), model.step(np.ones(6), np.ones(3)))


def test_divergence_names_the_env_and_the_remedy():
    env = gym.make_vec(CART, 3, substeps=1, params={"pole_damping": [0, 0, 1e5]}, autoreset_mode="SameStep")
    env.reset(seed=0)
    with pytest.raises(SimulationError, match=r"env 2 of cart_pendulum.*Raise substeps"):
        for _ in range(10):
            assert np.isfinite(env.step(np.ones((3, 1)))[0]).all()
    with pytest.raises(ResetNeeded):
        env.step(np.ones((3, 1)))
    with pytest.raises(SimulationError, match=r"index \(2,\).*Raise substeps"):
        env.model.rollout([0, 1, 0, 1], np.ones((10, 1)))


def test_a_state_past_a_stop_is_refused():
    with pytest.raises(ValueError, match=r"slide_position = 0\.6, outside its stops"):
        make(ARM).reset(options={"state": [0, 0.6, 0, 0, 0, 0]})


def test_an_ended_env_must_be_reset_when_autoreset_is_disabled():
    env = gym.make_vec(CART, 2, autoreset_mode="Disabled", duration=0.02)
    env.reset()
    env.step(np.zeros((2, 1)))
    with pytest.raises(ResetNeeded, match="reset_mask"):
        env.step(np.zeros((2, 1)))


@pytest.mark.parametrize(
    ("other", "message"),
    [({"id": EXCAVATOR}, "system"), ({"num_envs": 4}, "num_envs"), ({"dt": 0.01}, "dt"), ({"task": "track"}, "task")],
)
def test_a_snapshot_of_another_configuration_is_refused(other, message):
    env, source = gym.make_vec(ARM, 3), gym.make_vec(**{"id": ARM, "num_envs": 3} | other)
    source.reset()
    with pytest.raises(ValueError, match=f"another configuration: its {message}"):
        env.restore(source.snapshot())
