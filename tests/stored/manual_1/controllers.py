import gymnasium as gym
import lagrange_envs
from lagrange_envs.control import make_controller

env = gym.make("CartPendulum-v0", params={"pole_length": 0.8}, action_delay=2)
controller = make_controller("ilqr", env)

observation, info = env.reset(seed=0)
controller.reset()  # at the start of each episode
while "is_success" not in info:
    observation, reward, terminated, truncated, info = env.step(controller(observation))
assert info["is_success"]


from lagrange_envs.control import Controller


class Float(Controller):
    def decide(self, situation):  # state, goal and goal_velocity, with a row for each env
        return self.model.gravity_forces(situation.state[:, :3])  # efforts in SI units


from lagrange_envs.control import ExtendedKalmanFilter, Filtered

noisy = gym.make(
    "CartPendulum-v0",
    observation=["cart_position", "pole_cos", "pole_sin"],
    sensor_noise={"cart_position": 0.01, "pole_angle": 0.02},
)
estimator = ExtendedKalmanFilter(noisy)
observation, _ = noisy.reset(seed=0)
state = estimator.update(observation)  # with estimator.covariance
estimator.predict([0.5])  # the action that is sent next

# In front of any controller. This policy needs rates, so it is shown observations like those of `full`.
full = gym.make("CartPendulum-v0")
action = Filtered(make_controller("ppo", full), noisy, like=full)(observation)


report = lagrange_envs.evaluate("CartPendulum-v0", "energy", episodes=20, seed=0, trajectories=True, action_delay=1)
print(report)
value, low, high = report.summary["solved"]
report.save("report.json")  # lagrange_envs.evaluation.Report.load reads it back
report.plot("episodes.png")  # states and efforts over time
