"""The state of a functional env."""

from typing import Any, NamedTuple


class State(NamedTuple):
    """Arrays with a row for each env. Each library's subclass adds `detach`."""

    motion: Any
    """[q, q̇]: (envs, 2n)."""
    queue: Any
    """Actions on their way through the shortest delay, the oldest first: (envs, delay, m)."""
    recent: Any
    """The actions that a drawn delay holds up further, and the observations of a `history`."""
    episode: Any
    """What else an episode needs, such as its goal's route and its drawn parameters."""
    counters: Any
    """Its steps, its score and the key of its random numbers."""
