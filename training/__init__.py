"""Trains stable-baselines3 agents from recipes: `python -m training --help`, and docs/training.md."""

from lagrange_envs.extras import require

require("stable_baselines3", "sb3")
