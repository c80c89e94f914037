"""`identify`, on simulated records."""

import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from own_systems import PREAMBLE
from PIL import Image
from scipy.signal import lfilter

from lagrange_envs import identify, make_model

CART, DOUBLE = "CartPendulum-v0", "double_pendulum_env:DoublePendulum-v0"
TRUTH = {"pole_length": 0.4, "cart_mass": 1.2, "pole_mass": 0.2, "pole_damping": 0.003}
GUESS = {"pole_length": 1.2, "cart_mass": 0.4, "pole_mass": 0.6, "pole_damping": 0.0}
TILTED = [0, 1, 0, 0]


def record(model, start, steps, rng, noise=0.0, strength=0.5):
    """Positions under random efforts, each held for ten steps."""
    n, m = model.sizes
    efforts = (rng.uniform(-strength, strength, (steps // 10, m)) * model.effort_limits).repeat(10, axis=0)
    return model.rollout(start, efforts)[:, :n] + noise * rng.normal(size=(steps + 1, n)), efforts


def deviations(fit, truth):
    """In standard errors."""
    return np.array([(value - truth[name]) / fit.standard_errors[name] for name, value in fit.params.items()])


def assert_found(fit, truth, within):
    assert fit.params == pytest.approx(truth, rel=within)
    assert np.abs(deviations(fit, truth)).max() < 4


def test_exact_positions_give_the_exact_parameters(rng):
    guess = make_model(CART, GUESS | {"gravity": 9.0})
    fit = identify(guess, *record(make_model(CART, TRUTH | {"gravity": 9.0}), TILTED, 300, rng), fit=list(TRUTH))
    assert fit.params == pytest.approx(TRUTH, rel=1e-7)
    assert dict(fit.model.params) == dict(guess.params) | fit.params
    assert fit.rms.shape == (2,) and fit.rms.max() < 1e-8


def test_standard_errors_match_the_scatter_under_unequal_noise(rng):
    positions, efforts = record(make_model(CART, TRUTH), TILTED, 300, rng)
    noises = [0.002, 0.02] * rng.normal(size=(40, *positions.shape))
    fits = [identify(make_model(CART, GUESS), positions + noise, efforts, fit=list(TRUTH)) for noise in noises]
    scores = np.array([deviations(fit, TRUTH) for fit in fits])
    assert scores.std(axis=0) == pytest.approx(1, abs=0.3) and np.abs(scores.mean(axis=0)).max() < 0.5
    assert np.mean([fit.rms for fit in fits], axis=0) == pytest.approx([0.002, 0.02], rel=0.05)


def test_noise_that_persists_widens_the_standard_errors(rng):
    positions, efforts = record(make_model(CART, TRUTH), TILTED, 500, rng)
    noises = lfilter([0.003], [1, -0.8], rng.normal(size=(15, *positions.shape)), axis=1)
    fits = [identify(make_model(CART, GUESS), positions + noise, efforts, fit=list(TRUTH)) for noise in noises]
    assert 0.6 < np.std([deviations(fit, TRUTH) for fit in fits]) < 1.5  # 3 if it were taken for white


@pytest.mark.parametrize("factors", [(3, 1 / 3, 3, 1 / 3), (1 / 3, 3, 3, 3)], ids=["direct", "by a second minimum"])
def test_a_chaotic_double_pendulum(factors, rng):
    truth = {"inner_com_distance": 0.108, "outer_com_distance": 0.117, "outer_inertia": 1.27e-3, "outer_mass": 0.137}
    model, start = make_model(DOUBLE, truth, dt=0.01), np.array([0, 0.3, 0.5, 0, 0, 0])
    positions, efforts = record(model, start, 1000, rng, noise=0.005, strength=0.1)
    assert np.abs(model.rollout(start + 1e-5, efforts)[:, :3] - positions).max() > 1
    guess = {name: value * factor for (name, value), factor in zip(truth.items(), factors, strict=True)}
    assert_found(identify(make_model(DOUBLE, guess, dt=0.01), positions, efforts, fit=list(truth)), truth, 0.02)


def test_friction_from_a_guess_of_zero_in_several_wrapped_recordings(rng):
    truth = TRUTH | {"cart_friction": 1.5, "pole_friction": 0.02}
    model = make_model(CART, truth)
    runs = [record(model, start, steps, rng, 0.002) for start, steps in [([0, 0, 0, 15], 300), (TILTED, 200)]]
    assert np.ptp(runs[0][0][:, 1]) > 10
    wrapped = [np.c_[positions[:, 0], np.angle(np.exp(1j * positions[:, 1]))] for positions, _ in runs]
    fit = identify(make_model(CART, GUESS), wrapped, [efforts for _, efforts in runs], fit=list(truth))
    assert_found(fit, truth, 0.1)
    assert [len(each) for each in fit.simulated] == [301, 201]


def test_a_users_motor_with_stops_a_maximum_and_a_negative_parameter(build, rng):
    body = """
        angle = m.hinge("shaft", stops=(2.5, 4.5), friction=m.parameter("friction", 0.02, "N m", "nonnegative"))
        m.tip = 0.2 * direction(angle)
        m.body("bob", mass=0.1, com=m.tip)
        gain, bias = m.parameter("gain", 0.05, "N m/V", maximum=0.06), m.parameter("bias", -0.1, "N m", "any")
        m.add_force(angle, gain * m.input("voltage", 12, "V") + bias)
    """
    id, truth = build(body, header=PREAMBLE), {"gain": 0.05, "bias": -0.1, "friction": 0.02}
    positions, efforts = record(make_model(id), [3, 0], 600, rng, noise=0.002)
    assert positions.min() < 2.5 and positions.max() > 4.5
    guess = make_model(id, {"gain": 0.017, "bias": 0.1, "friction": 0})
    assert_found(identify(guess, np.angle(np.exp(1j * positions)), efforts, fit=list(truth)), truth, 0.03)
    assert identify(guess, positions, efforts / 2, fit=list(truth)).params["gain"] == pytest.approx(0.06)


def test_a_damping_that_would_be_negative_stays_at_zero(rng):
    positions, _ = record(make_model(CART, {"pole_damping": 0.003}), TILTED, 300, rng, strength=0)
    fit = identify(make_model(CART, {"pole_damping": 0.01}), positions[::-1], None, fit=["pole_damping"])
    assert 0 <= fit.params["pole_damping"] < 1e-8


def test_memory_grows_linearly(rng):
    peaks = []
    for steps in (100, 1000, 4000):  # the first compiles
        positions, efforts = record(make_model(CART, TRUTH), TILTED, steps, rng, noise=0.01)
        tracemalloc.start()
        identify(make_model(CART, TRUTH | {"pole_length": 1.2}), positions, efforts, fit=["pole_length"])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 5 * peaks[1]


@pytest.mark.parametrize(
    ("start", "names", "message"),
    [
        (TILTED, ["pole_length", "cart_mass", "pole_mass"], "cannot tell cart_mass, pole_mass apart"),
        (TILTED, ["pole_length", "rail_limit"], "cannot determine rail_limit:"),
        ([0, np.pi, 0, 0], ["pole_length"], "cannot determine pole_length: .* noise"),
    ],
)
def test_what_the_data_cannot_tell_is_named(start, names, message, rng):
    positions, _ = record(make_model(CART), start, 200, rng, noise=0.002, strength=0)
    with pytest.raises(ValueError, match=message):
        identify(make_model(CART), positions, None, fit=names)


MOVING, NO_EFFORT = np.sin(np.arange(42.0)).reshape(21, 2), np.zeros((20, 1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"positions": np.where(MOVING > 0.9, np.nan, MOVING)}, r"positions must be finite.* nan at \(1, 0\)"),
        ({"efforts": NO_EFFORT + np.inf}, "efforts must be finite"),
        ({"positions": MOVING.T}, r"shape \(T \+ 1, 2\), for cart_position, pole_angle"),
        ({"efforts": np.zeros((21, 1))}, r"efforts must have shape \(20, 1\)"),
        ({"positions": MOVING[:3], "efforts": None}, "too short"),
        ({"positions": MOVING[:6], "efforts": None, "fit": list(TRUTH)}, "too short"),
        ({"positions": [MOVING, MOVING[:2]], "efforts": None}, r"positions\[1\] is too short"),
        ({"positions": [MOVING, MOVING]}, "efforts must be a list of as many"),
        ({"positions": 0 * MOVING}, "nothing moves"),
        ({"fit": ["pole_lenght"]}, "Did you mean 'pole_length'"),
        ({"fit": "pole_length"}, "fit must be a list"),
        ({"fit": []}, "fit must be a list"),
        ({"fit": ["gravity", "gravity"]}, "gravity more than once"),
        ({"model": CART}, "must be a Model"),
    ],
)
def test_wrong_input_is_explained(changes, message):
    arguments = {"model": make_model(CART), "positions": MOVING, "efforts": NO_EFFORT, "fit": ["pole_length"]}
    with pytest.raises(ValueError, match=message):
        identify(**arguments | changes)


def test_a_batchs_model_is_refused():
    model = gym.make_vec(CART, num_envs=2, params={"pole_length": [0.3, 0.4]}).unwrapped.model
    with pytest.raises(ValueError, match="one set of parameters"):
        identify(model, MOVING, None, fit=["pole_length"])


def test_the_plot_shows_the_record_and_the_fit(rng, tmp_path):
    positions, efforts = record(make_model(CART), TILTED, 100, rng, noise=0.01)
    fit = identify(make_model(CART), positions.tolist(), efforts.tolist(), fit=["pole_length"])
    measured, simulated = fit.plot(tmp_path / "fit.png").axes[2].lines
    assert measured.get_ydata() == pytest.approx(positions[:, 1])
    assert np.sqrt(np.mean((simulated.get_ydata() - positions[:, 1]) ** 2)) == pytest.approx(fit.rms[1])
    with Image.open(tmp_path / "fit.png") as picture:
        assert picture.format == "PNG"
