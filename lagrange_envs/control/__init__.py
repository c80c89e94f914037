"""Controllers that see what a learned policy sees, and a Kalman filter to put in front of them."""

import inspect
import pkgutil
from typing import Any

from lagrange_envs.control.base import Controller
from lagrange_envs.control.estimator import ExtendedKalmanFilter
from lagrange_envs.control.filtered import Filtered
from lagrange_envs.control.observer import Situation
from lagrange_envs.control.unwrapping import unwrapped_env
from lagrange_envs.errors import check_choice

__all__ = [
    "CONTROLLERS", "Controller", "ExtendedKalmanFilter", "Filtered", "Situation", "controllers_for",
    "make_controller",
]  # fmt: skip

CONTROLLERS = {
    "lqr": "lqr:LQR",
    "energy": "energy:EnergyShaping",
    "pid": "pid:PID",
    "computed_torque": "computed_torque:ComputedTorque",
    "ilqr": "ilqr:ILQR",
    "mppi": "mppi:MPPI",
    "ppo": "policy:PPO",
    "policy": "policy:Policy",
}


def make_controller(name: str, env: Any, **keywords: Any) -> Any:
    """A controller for a single env or a batch. Raises ValueError if it cannot serve that env.

    Call it on each observation to get the action. It restarts by itself for each env that begins a new episode.
    """
    kind = pkgutil.resolve_name(f"{__name__}.{CONTROLLERS[check_choice('controller', name, CONTROLLERS)]}")
    known = [
        parameter.name
        for ancestor in kind.__mro__
        for parameter in list(inspect.signature(ancestor.__init__).parameters.values())[2:]
        if parameter.kind != parameter.VAR_KEYWORD
    ]
    for keyword in keywords:
        check_choice(f"keyword of {name}", keyword, dict.fromkeys(known))
    return kind(env, **keywords)


def controllers_for(env: Any) -> list[str]:
    """The names that `make_controller` accepts for this env."""
    unwrapped_env(env)
    return [name for name in CONTROLLERS if _serves(name, env)]


def _serves(name: str, env: Any) -> bool:
    try:
        make_controller(name, env)
    except ValueError:
        return False
    return True
