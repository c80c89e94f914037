from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecMonitor, VecNormalize

from lagrange_envs.sb3 import VecStagger, make_vec_env

venv = make_vec_env("RPRArm-v0", n_envs=256, randomize={"payload_mass": (0.0, 0.3)})
venv = VecNormalize(VecMonitor(VecStagger(venv)), gamma=0.96)
model = PPO("MlpPolicy", venv, n_steps=32, batch_size=1024, n_epochs=5, gamma=0.96, learning_rate=3e-3, seed=1000)
model.learn(8192)  # one update; the task takes about a million steps


import gymnasium as gym

from lagrange_envs.control import make_controller

env = gym.make("Excavator-v0")
policy = make_controller("ppo", env)  # or policy="randomized"
observation, _ = env.reset(seed=0)
action = policy(observation)


from lagrange_envs.sb3 import export_policy

export_policy(model, "reach.npz")
policy = make_controller("ppo", gym.make("RPRArm-v0"), policy="reach.npz")
