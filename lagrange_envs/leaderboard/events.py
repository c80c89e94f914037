"""The leaderboard's columns: each task and each scenario of a system."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from lagrange_envs.errors import check_choice
from lagrange_envs.registry import find_system

SYSTEMS = {"cart": "CartPendulum-v0", "arm": "RPRArm-v0", "excavator": "Excavator-v0", "mini": "MiniExcavator-v0"}


class Event(NamedTuple):
    id: str
    options: dict[str, Any]


def find_events(names: Iterable[str]) -> dict[str, Event]:
    """Each name is a system, for all of its tasks and scenarios, or a system, a space and one of them.

    A system is one of `SYSTEMS`, or an id.
    """
    events = {}
    for name in names:
        system, _, chosen = name.strip().partition(" ")
        id = system if "-v" in system else SYSTEMS[check_choice("system", system, SYSTEMS)]
        found = find_system(id)
        known = {each: {"scenario": each} for each in found.scenarios} | {each: {"task": each} for each in found.tasks}
        for each in [check_choice("task or scenario", chosen, known)] if chosen else [*found.tasks, *found.scenarios]:
            events[f"{system.rpartition(':')[2]} {each}"] = Event(id, known[each])
    return events
