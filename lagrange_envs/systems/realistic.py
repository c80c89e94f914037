"""The scenario that every built-in system has."""

from collections.abc import Sequence
from typing import Any

from lagrange_envs.physics.equations import Equations, state_names

MASS_ERROR, FRICTION_SHARE = 0.2, 0.03
POSITION_NOISE, RATE_NOISE = 0.002, 0.02
HISTORY = 3


def realistic(equations: Equations, strengths: Sequence[float], force: float, time: float) -> dict[str, Any]:
    """`strengths` are the joints' effort limits, or 0. A `force` in N hits the tip for 0.1 s at a `time` in s."""
    randomize = {}
    for each in equations.PARAMETERS:
        if each.name.endswith("_mass") and each.default:
            randomize[each.name] = round(each.default * (1 - MASS_ERROR), 9), round(each.default * (1 + MASS_ERROR), 9)
    for joint, strength in zip(equations.JOINTS, strengths, strict=True):
        if strength:
            randomize[f"{joint.name}_friction"] = 0.0, round(FRICTION_SHARE * strength, 9)
    return {
        "randomize": randomize,
        "sensor_noise": sensor_noise(equations),
        "action_delay": (1, 2),
        "push": {"force": force, "duration": 0.1, "at": (time,)},
        "observation": ("features", "previous_action"),
        "history": HISTORY,
    }


def sensor_noise(equations: Equations) -> dict[str, float]:
    return {name: RATE_NOISE if name.endswith("_velocity") else POSITION_NOISE for name in state_names(equations)}
