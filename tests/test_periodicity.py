"""A hinge is taken modulo a turn only where neither the equations nor the task can tell."""

import math

import gymnasium as gym
import numpy as np
import pytest
from own_systems import PREAMBLE, Still
from support import ARM, CART, DOUBLE, EXCAVATOR, make

from lagrange_envs import ops
from lagrange_envs.episode.periodicity import periodic_joints

PENDULUM = """
a = m.hinge("a", max_effort=50, {})
m.tip = direction(a)
m.body("bob", mass=1, com=m.tip)
"""


class Upright(Still):
    def residuals(self, now):
        return {"position": [ops.sin(now.q[0] / 2)]}

    def error(self, now):
        return abs(ops.wrap(now.q[0]))


class Cabled(Upright):
    def limits(self, now):
        return [(now.q[0], 20.0)]


def test_built_in_systems():
    found = [periodic_joints(make(id).task.definition) for id in (CART, ARM, EXCAVATOR, DOUBLE)]
    assert found == [(False, True), (True, False, True), (False,) * 3, (False, True, True)]


@pytest.mark.parametrize(
    ("keywords", "more", "task", "names"),
    [
        ("", "", Upright, ("a_cos", "a_sin")),
        ("", "", Still, ("a_angle",)),
        ("", "", Cabled, ("a_angle",)),
        ("", "m.add_energy(potential=m.parameter('k', 0, 'N m', 'nonnegative') * a**2)", Upright, ("a_angle",)),
        ("", "m.tip = point(0.05 * a, 0)", Upright, ("a_angle",)),
        ("", "m.add_energy(potential=sp.cos(a / 3))", Upright, ("a_angle",)),
        ("stops=(-2, 2)", "", Still, ("a_cos", "a_sin")),
        ("stops=(-5, 5)", "", Upright, ("a_angle",)),
    ],
    ids=["plain", "cost", "limit", "spring", "wheel", "gear", "near stops", "far stops"],
)
def test_the_default_observation_has_the_whole_angle_where_it_matters(build, keywords, more, task, names):
    assert make(build(PENDULUM.format(keywords) + more, task, PREAMBLE)).observation_names == (*names, "a_velocity")


@pytest.mark.parametrize(("task", "end"), [(Upright, 3 - math.tau), (Still, 3)])
def test_the_servo_takes_the_shorter_way_only_round_a_periodic_joint(build, task, end):
    env = gym.make(build(PENDULUM.format(""), task, PREAMBLE), action="position")
    env.reset(options={"state": [-3, 0]})
    for _ in range(200):
        env.step(np.float32([3]))
    assert env.unwrapped.state[0] == pytest.approx(end, abs=1e-3)
