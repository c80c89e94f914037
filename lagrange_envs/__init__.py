"""Gymnasium environments with exact, open dynamics. Importing this registers their ids and compiles nothing."""

import importlib
from typing import TYPE_CHECKING, Any

from lagrange_envs.registry import make_model, register, scenarios

if TYPE_CHECKING:
    from lagrange_envs.evaluation import evaluate
    from lagrange_envs.identification import identify
    from lagrange_envs.interop.functional import make_functional
    from lagrange_envs.runtime.model import Model
    from lagrange_envs.system import System

__all__ = ["Model", "System", "evaluate", "identify", "make_functional", "make_model", "register", "scenarios"]

register("CartPendulum-v0", "lagrange_envs.systems.cart_pendulum.tasks:SYSTEM")
register("RPRArm-v0", "lagrange_envs.systems.rpr_arm.tasks:SYSTEM")
register("Excavator-v0", "lagrange_envs.systems.excavator.tasks:SYSTEM")
register("MiniExcavator-v0", "lagrange_envs.systems.mini_excavator.tasks:SYSTEM")

_LAZY = {
    "evaluate": "evaluation",
    "identify": "identification",
    "make_functional": "interop.functional",
    "Model": "runtime.model",
    "System": "system",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
