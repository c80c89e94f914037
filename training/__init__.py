"""Trains stable-baselines3 agents from recipes: `python -m training --help`, and docs/training.md."""
