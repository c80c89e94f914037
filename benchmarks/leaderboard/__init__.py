"""Every controller and policy on the same episodes. `python -m benchmarks.leaderboard --help` says how to run it."""

from benchmarks.leaderboard.contest import Standings, compete
from benchmarks.leaderboard.publish import publish

__all__ = ["Standings", "compete", "publish"]
