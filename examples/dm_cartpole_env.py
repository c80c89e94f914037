"""Importing this registers DMCartpole-v0, dm_control's `cartpole swingup`.

Published agents hold each action for two steps of 0.01 s, which is a step of ours at the default dt. Their returns
count both steps. `python dm_cartpole_env.py RUN/policy.npz` gives that return for a trained policy.
"""

import math
import sys

import dm_cartpole_equations
import gymnasium as gym
import numpy as np

import lagrange_envs
from lagrange_envs import ops
from lagrange_envs.control import make_controller
from lagrange_envs.tasks import Start, Task, away_from_upright


def near_zero(value, margin):
    """1 at zero, and 0.55 at the margin."""
    return (1 + ops.exp(math.log(0.1) * (value / margin) ** 2)) / 2


class SwingUp(Task):
    """Swing the pole up and balance it, for dm_control's reward. The cost and the tolerance are ours."""

    tolerance = 0.1
    cost_weights = {"angle": 2.0, "position": 0.5, "velocity": 0.02, "effort": 0.05}  # noqa: RUF012

    def start(self, p, random):
        x, angle, speed, spin = (0.01 * draw for draw in random.normals(4))
        return Start([x, math.pi + angle], [speed, spin])

    def residuals(self, now):
        return {"angle": away_from_upright(now.q[1]), "position": [now.q[0]], "velocity": now.qd, "effort": now.effort}

    def error(self, now):
        return abs(ops.wrap(now.q[1]))

    def dense_reward(self, now, cost):
        upright, gentle = (1 + ops.cos(now.q[1])) / 2, 1 - now.effort[0] ** 2 / 5
        return upright * near_zero(now.q[0], 2) * near_zero(now.qd[1], 5) * gentle


lagrange_envs.register("DMCartpole-v0", lagrange_envs.System(dm_cartpole_equations, {"swingup": SwingUp}))


def published_returns(path, episodes=100):
    policy = make_controller("policy", gym.make("DMCartpole-v0"), policy=path)
    envs = gym.make_vec("DMCartpole-v0", episodes, dt=0.01)
    (observations, _), returns = envs.reset(seed=2**41), np.zeros(episodes)
    for step in range(1000):
        if step % 2 == 0:
            actions = policy(observations)
        observations, rewards, *_ = envs.step(actions)
        returns += rewards
    return returns


if __name__ == "__main__":
    returns = published_returns(sys.argv[1])
    print(f"Return over {len(returns)} episodes: mean {returns.mean():.0f}, least {returns.min():.0f}")
