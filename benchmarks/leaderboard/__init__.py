"""The manual's leaderboard: that of `lagrange-envs leaderboard`, and sweeps of each difficulty on its own."""

from benchmarks.leaderboard.publish import publish
from benchmarks.leaderboard.sweeps import Results, compete

__all__ = ["Results", "compete", "publish"]
