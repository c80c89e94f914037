import gymnasium as gym
import numpy as np
import lagrange_envs

envs = gym.make_vec(
    "RPRArm-v0",
    num_envs=64,
    task="track",
    params={"payload_mass": np.linspace(0, 0.5, 64)},
    randomize={"base_damping": (2, 6)},
    observation={"policy": ["tip", "goal_error", "previous_action"], "critic": ["true_state", "params"]},
    sensor_noise={"base_angle": 0.01},
    action_delay=2,
)
observations, _ = envs.reset(seed=0)


actions = envs.action_space.sample()
snapshot = envs.snapshot()
first = envs.step(actions)[1]
envs.restore(snapshot)
assert (envs.step(actions)[1] == first).all()
