"""Notices which envs have begun a new episode."""

from typing import Any

import numpy as np

from lagrange_envs.control.connection import Flags


class EpisodeWatch:
    """An env counts as restarted until that is acknowledged, so a restart that raises is tried again."""

    def __init__(self, env: Any) -> None:
        self._env, self._count = env, getattr(env, "num_envs", 1)
        self._ids: Any = 0
        self._is_told = False
        self.reset()

    def reset(self) -> None:
        self._restarted = np.ones(self._count, bool)
        self.was_reset = True

    def tell(self, restarted: Flags) -> None:
        """Take these flags (envs,) in place of the env's word, for the next observation."""
        flags = np.atleast_1d(restarted)
        if flags.dtype != bool or flags.shape != (self._count,):
            raise ValueError(f"restarted must hold {self._count} booleans, one for each env; not {restarted!r:.60}.")
        self._restarted = self._restarted | flags
        self._is_told = True

    def restarted(self) -> Flags:
        """(envs,). An env that has never been reset stays in one episode."""
        ids = getattr(self._env, "episode_id", 0)
        if not self._is_told:
            self._restarted = self._restarted | (ids != self._ids)
        self._ids, self._is_told = ids, False
        return self._restarted

    def acknowledge(self) -> None:
        self._restarted = np.zeros(self._count, bool)
        self.was_reset = False
