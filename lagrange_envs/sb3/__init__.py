"""For stable-baselines3: a `VecEnv` on the batched kernel, and the export of trained models."""

from lagrange_envs.extras import require

require("stable_baselines3", "sb3")

from lagrange_envs.sb3.export import export_policy  # noqa: E402
from lagrange_envs.sb3.stagger import VecStagger  # noqa: E402
from lagrange_envs.sb3.vec_env import LagrangeVecEnv, make_vec_env  # noqa: E402

__all__ = ["LagrangeVecEnv", "VecStagger", "export_policy", "make_vec_env"]
