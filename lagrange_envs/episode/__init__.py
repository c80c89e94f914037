"""An env as pure functions from a state to a state. They run on NumPy values as they are, and kernels record them."""

from lagrange_envs.episode.beginning import Request, reset
from lagrange_envs.episode.setup import setup_for
from lagrange_envs.episode.stages import Outcome, step
from lagrange_envs.episode.state import Setup, State, seeded_state

__all__ = ["Outcome", "Request", "Setup", "State", "reset", "seeded_state", "setup_for", "step"]
