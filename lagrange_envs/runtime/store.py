"""How a batch's `State` and `Setup` lie in tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lagrange_envs.compiler.angles import angle_parts, with_sincos
from lagrange_envs.compiler.kernel import vector_bytes
from lagrange_envs.episode.state import Conditions, Plant, State
from lagrange_envs.physics.equations import Equations

Fields = Mapping[str, Any]
NOT_IN_EPISODE = ("queue", "plant", "conditions")


def lane_width(equations: Equations, count: int, precision: str) -> int:
    """Envs in a block. Small equations wait on their own results, unless several vectors are computed at once."""
    if count == 1:
        return 1
    size = 128 if equations.OPERATIONS < 30 else vector_bytes()
    return size // np.dtype(precision).itemsize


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
