"""Editing a task or a description between envs gives the new behaviour, or a refusal, and never the old."""

import importlib
import pickle
import random
import sys

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from own_systems import HEADER, Still
from support import ARM, CART, assert_same, make

import lagrange_envs
from lagrange_envs.control import make_controller
from lagrange_envs.derivation import derive
from lagrange_envs.systems.rpr_arm import equations
from lagrange_envs.tasks import Reach, Start, Track


class Base(Reach):
    tolerance = 0.0321  # so that it shares no kernel with the arm's own task


class Derived(Base):
    pass


def arms(task, count=9, **options):
    return gym.make_vec(ARM, count, system=lagrange_envs.System(equations, {"own": task}), **options)


def played(envs):
    envs.reset(seed=0)
    return [envs.step(np.zeros((envs.num_envs, 3)))[:2] for _ in range(5)]


def test_a_new_env_has_the_edited_features_and_an_old_one_keeps_its_own(monkeypatch):
    old = arms(Derived)
    before = played(old)
    monkeypatch.setattr(Derived, "goal_features", ("goal",))
    assert played(arms(Derived))[-1][0].shape == (9, 10)
    old.set_params(gravity=9.81)
    assert_same(played(old), before)


def test_a_new_env_has_the_edited_constants(monkeypatch):
    class Slow(Track):
        tolerance = 0.03

    class Quick(Slow):
        frequencies = (4.0, 10.0)

    slow = played(arms(Slow))
    monkeypatch.setattr(Track, "frequencies", (4.0, 10.0))
    assert_same(played(arms(Slow)), played(arms(Quick)))
    assert not np.allclose(played(arms(Slow))[-1][1], slow[-1][1])


def test_an_env_is_refused_when_unpickled_or_planned_for_after_an_edit(monkeypatch):
    envs = arms(Derived, 2)
    observation, _ = envs.reset(seed=0)
    saved = pickle.dumps(envs)
    monkeypatch.setattr(Base, "error", lambda self, now: abs(now.q[0]))
    with pytest.raises(ValueError, match="was changed after this env was made"):
        pickle.loads(saved)
    with pytest.raises(ValueError, match="was changed after this env was made"):
        make_controller("ilqr", envs)(observation)


def test_limits_and_draws_may_come_in_any_container():
    class Listed(Base):
        def start(self, p, random):
            q = random.until(lambda random: ([random.uniform(), 0.3, 0], random.uniform() > 0.5))
            return Start(q, [0, 0, 0], super().start(p, random).route)

        def limits(self, now):
            return [(now.q[0], 0.5), (now.q[1], 9.0)]

    class Lazy(Base):
        def start(self, p, random):
            q = random.until(lambda random: (np.array([random.uniform(), 0.3, 0]), random.uniform() > 0.5))
            return Start(q, [0, 0, 0], super().start(p, random).route)

        def limits(self, now):
            yield from zip(now.q, (0.5, 9.0), strict=False)

    assert_same(played(arms(Lazy)), played(arms(Listed)))


@pytest.mark.parametrize(
    "draw",
    [np.random.uniform, random.random, lambda: np.random.default_rng().normal(), lambda: float(np.random.randint(2))],
)
def test_a_start_that_draws_by_itself_is_pointed_to_random(draw):
    class Own(Base):
        def start(self, p, random):
            return Start([draw(), 0.1, 0.0], [0.0] * 3, [0.5, 0.5])

    np.random.seed(0)
    with pytest.raises(ValueError, match="from its argument `random`"):
        arms(Own)


def test_a_notebook_that_derives_twice_gets_the_new_physics(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    speeds = []
    for mass in (1, 4):
        (tmp_path / "notebook.py").write_text(f"{HEADER}m.body('a', mass={mass}, com=(x, 0))")
        derive(tmp_path / "notebook.py")
        importlib.invalidate_caches()
        module = importlib.import_module("notebook_equations")
        monkeypatch.setitem(gym.registry, "Notebook-v0", None)
        del gym.registry["Notebook-v0"]
        lagrange_envs.register("Notebook-v0", lagrange_envs.System(module, {"still": Still}))
        env = make("Notebook-v0")
        env.reset(seed=0)
        speeds += [env.step([1])[0][1], lagrange_envs.make_model("Notebook-v0").step([0, 0], [1])[1]]
    assert speeds == pytest.approx([0.02, 0.02, 0.005, 0.005])


@pytest.fixture
def spring(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "sprung_equations", raising=False)

    def derived(stiffness):
        body = f"m.body('a', mass=mass, com=(x, 0))\nm.add_energy(potential={stiffness} * x**2 / 2)"
        (tmp_path / "sprung.py").write_text(HEADER + body)
        derive(tmp_path / "sprung.py")
        importlib.invalidate_caches()
        env = make(ARM, system=lagrange_envs.System(importlib.import_module("sprung_equations"), {"still": Still}))
        env.reset(seed=0, options={"state": [0.1, 0]})
        return env

    return derived


def test_an_env_of_the_old_equations_never_takes_up_the_new(spring):
    old = spring(2)
    saved, expected = pickle.dumps(old), old.model.step([0.1, 0], [0])
    spring(9000)
    for use in (
        lambda: old.set_params(mass=1.1),
        lambda: old.set_options(action_noise=0.1),
        lambda: old.reset(options={"state": [0, 0]}),
        lambda: pickle.loads(saved),
    ):
        with pytest.raises(ValueError, match=r"after this (env )?was made"):
            use()
    old.step([0])
    assert old.state == pytest.approx(expected)


def test_a_snapshot_from_before_an_edit_gets_the_substeps_of_the_new_equations(spring):
    snapshot = spring(2).snapshot()
    env = spring(9000)
    env.restore(snapshot)
    env.step([0])
    assert env.state[0] == pytest.approx(0.1 * np.cos(np.sqrt(9000 / 2) * env.dt), abs=1e-4)


@pytest.mark.parametrize("factory", [make, lambda id, **options: gym.make_vec(id, 3, **options)])
@pytest.mark.parametrize("reward", [lambda *_: 1.0, lambda state, *_: state[:, 0] / 0, lambda *_: {}["missing"]])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_after_a_reward_function_fails_the_env_asks_for_a_reset(factory, reward):
    env = factory(CART, reward=reward)
    env.reset(seed=0)
    with pytest.raises((ValueError, KeyError)):
        env.step(env.action_space.sample())
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())
