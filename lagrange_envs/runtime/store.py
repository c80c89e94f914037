"""How a batch's `State` and `Setup` lie in tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from lagrange_envs.compiler.angles import angle_parts, with_sincos
from lagrange_envs.compiler.arguments import Slot, Usual
from lagrange_envs.compiler.kernel import vector_bytes
from lagrange_envs.compiler.table import Layout, Table
from lagrange_envs.episode.options import Options
from lagrange_envs.episode.setup import conditions_for, settings_for
from lagrange_envs.episode.state import Conditions, Lookups, Plant, Settings, Setup, State, Structure, seeded_state
from lagrange_envs.physics.equations import Equations
from lagrange_envs.physics.parameters import default_values
from lagrange_envs.tasks import Task

Fields = Mapping[str, Any]
NOT_IN_EPISODE = ("queue", "plant", "conditions")


def lane_width(equations: Equations, count: int, precision: str) -> int:
    """Envs in a block. Small equations wait on their own results, unless several vectors are computed at once."""
    if count == 1:
        return 1
    size = 128 if equations.OPERATIONS < 30 else vector_bytes()
    return size // np.dtype(precision).itemsize


def make_tables(
    task: Task, structure: Structure, precision: str, count: int, width: int, given: Mapping[str, Fields]
) -> dict[str, Table]:
    """`given` holds the `shared_fields`, and those of any other table that is not to be blank."""
    equations = task.equations
    blank = Plant(equations.Params(*default_values(equations)), 1.0)
    settings, conditions = Settings(**given["settings"]), Conditions(**given["next_conditions"])
    setup = Setup(task, structure, settings, blank, conditions, Lookups([], [], []))
    own = state_fields(equations, seeded_state(setup, 0))
    own |= {"nominal": own["plant"], "wanted": {"state": np.zeros(2 * len(equations.JOINTS)), "goal": np.zeros(2)}}
    layouts = {name: Layout.like(fields, precision, width) for name, fields in own.items()}
    layouts |= {name: Layout.like(fields, precision, None) for name, fields in given.items() if name not in own}
    filled = {"conditions": own["conditions"], **given}
    return {name: Table(layout, count, filled.get(name, {})) for name, layout in layouts.items()}


def shared_fields(task: Task, options: Options, stages: frozenset[str]) -> dict[str, dict[str, Any]]:
    """Table → field → value, for what is the same in all envs."""
    mode = options.autoreset_mode
    return {
        "settings": settings_for(task, options, stages)._asdict(),
        "next_conditions": conditions_for(task, options)._asdict(),
        "autoreset": {"next_step": mode == AutoresetMode.NEXT_STEP, "same_step": mode == AutoresetMode.SAME_STEP},
        "asked": {"has_state": False, "has_goal": False},
    }


def usual_case(tables: Mapping[str, Table], shared: Mapping[str, Fields], stages: frozenset[str]) -> Usual:
    """The batch as it is made, which most never change."""
    renewed = {"plant": "renews_plant", "conditions": "renews_conditions"}
    fixed = [name for name, stage in renewed.items() if tables[name].shared and stage not in stages]
    fields = [
        (Slot(table, name), value) for table in ("settings", "autoreset") for name, value in shared[table].items()
    ]
    return Usual(tuple(fixed), tuple((slot, value) for slot, value in fields if isinstance(value, bool)))


def state_fields(equations: Equations, state: State) -> dict[str, dict[str, Any]]:
    """Table → field → value. Free hinges' sines and cosines are kept, as each step ends and begins with them."""
    episode = {name: value for name, value in state._asdict().items() if name not in NOT_IN_EPISODE}
    parts = [angle_parts(value) for value, joint in zip(state.q, equations.JOINTS, strict=True) if joint.is_free_hinge]
    episode |= {"sines": [sine for _, sine, _ in parts], "cosines": [cosine for _, _, cosine in parts]}
    return {"episode": episode, "plant": state.plant._asdict(), "conditions": state.conditions._asdict()}


def state_from(equations: Equations, episode: Fields, plant: Fields, conditions: Fields, queue: Any = ()) -> State:
    own = dict(episode)
    known = zip(own.pop("sines"), own.pop("cosines"), strict=True)
    joints = zip(own.pop("q"), equations.JOINTS, strict=True)
    q = [with_sincos(value, *next(known)) if joint.is_free_hinge else value for value, joint in joints]
    return State(q=q, queue=queue, plant=plant_from(equations, plant), conditions=Conditions(**conditions), **own)


def plant_from(equations: Equations, plant: Fields) -> Plant:
    return Plant(equations.Params(*plant["params"]), plant["substeps"])
