"""Reads snapshots of format 1, whose tables were rows of float64 without names."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.runtime.simulation import Simulation

STAGES = {
    "sensor_noise": "has_sensor_noise",
    "action_noise": "has_action_noise",
    "push": "has_pushes",
    "redraw": "renews_plant",
    "retune": "renews_conditions",
}
Fields = dict[str, NDArray[Any]]


def contents(snapshot: Any, simulation: Simulation) -> tuple[frozenset[str], dict[str, Fields], NDArray[Any]]:
    """Its stages, each table's fields, and its queue."""
    task, rows, driven = simulation.task, snapshot.tables, simulation.queue.shape[-1]
    joints = task.equations.JOINTS
    size, free = len(joints), sum(joint.is_free_hinge for joint in joints)
    episode = _cut(
        rows["episode"],
        q=size,
        qd=size,
        sines_and_cosines=2 * free,
        effort=driven,
        previous_action=driven,
        steps=None,
        score=None,
        ended=None,
        key=None,
        route=task.route_size,
        goal=3 if task.route_size else 0,
    )
    pairs, goal = episode.pop("sines_and_cosines"), episode.pop("goal")
    # Slots that no action had reached yet held the neutral one.
    queue = rows["queue"].reshape(simulation.count, -1, driven).swapaxes(0, 1)
    held = queue[0] if len(queue) else episode["previous_action"]
    episode |= {
        "sines": pairs[:, 0::2],
        "cosines": pairs[:, 1::2],
        "key": episode["key"].view(np.int64),
        "has_fixed_goal": goal[:, :1].sum(axis=1) > 0,
        "fixed_goal": goal[:, 1:],
        "held_pose": held if simulation.options.action == "position" else held[:, :0],
    }
    plant = _cut(rows["plant"], params=snapshot.nominal.shape[-1], substeps=None)
    singles = dict.fromkeys(("action_noise", "push_force", "push_duration", "push_chance", "push_left"))
    conditions = _cut(rows["tuning"], weights=len(task.cost_weights), sensor_noise=2 * size, **singles, push_vector=2)
    episode |= {name: conditions.pop(name) for name in ("push_left", "push_vector")}
    episode |= dict.fromkeys(("extra_delay", "push_step", "push_index"), np.zeros(()))
    episode |= dict.fromkeys(("late_actions", "seen", "drawn"), np.zeros(0))
    conditions |= {"push_bearing": np.zeros(()), "push_spread": np.array(math.tau)}
    stages = frozenset(STAGES[name] for name in snapshot.switches)
    return stages, {"episode": episode, "plant": plant, "conditions": conditions}, queue.reshape(simulation.queue.shape)


def _cut(rows: NDArray[np.float64], **sizes: int | None) -> Fields:
    """Fields that lie end to end. A size of None is a single number."""
    ends = np.cumsum([1 if size is None else size for size in sizes.values()])
    if rows.shape[-1] != ends[-1]:
        raise ValueError(f"The snapshot is of another configuration: a table has shape {rows.shape}.")
    parts = zip(sizes.items(), np.split(rows, ends[:-1], axis=-1), strict=True)
    return {name: part[..., 0] if size is None else part for (name, size), part in parts}
