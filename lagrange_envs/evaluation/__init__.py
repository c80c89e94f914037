"""One way to evaluate any controller or policy, on seeded episodes. Importing this loads nothing heavy."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lagrange_envs.evaluation.report import Report, Trajectory
    from lagrange_envs.evaluation.runner import evaluate

__all__ = ["Report", "Trajectory", "evaluate"]

_LAZY = {"evaluate": "runner", "Report": "report", "Trajectory": "report"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
