import gymnasium as gym
import lagrange_envs

envs = gym.make_vec("RPRArm-v0", num_envs=4096, randomize={"payload_mass": (0.0, 0.5)})
observations, _ = envs.reset(seed=0)
observations, rewards, terminated, truncated, _ = envs.step(envs.action_space.sample())

model = lagrange_envs.make_model("CartPendulum-v0", params={"pole_length": 0.8})
A, B = model.linearize([0, 0, 0, 0], [0])  # the exact Jacobians of the env's own step
print(lagrange_envs.evaluate("CartPendulum-v0", "energy", episodes=20))
