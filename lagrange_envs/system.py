"""What makes a mechanism an environment: its equations, tasks and drawing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lagrange_envs.physics.equations import Equations, load_equations
from lagrange_envs.rendering.scene import Scene
from lagrange_envs.tasks import Task


@dataclass(frozen=True)
class System:
    """`equations` is the generated module. The first of `tasks` is the default."""

    equations: Equations
    tasks: Mapping[str, type[Task]]
    scene: type[Scene] = Scene

    def __post_init__(self) -> None:
        load_equations(self.equations.__name__)
        if not self.tasks:
            raise ValueError("A system needs at least one task.")
        for name, task in self.tasks.items():
            if not (isinstance(task, type) and issubclass(task, Task)):
                raise ValueError(f"The task {name!r} must be a subclass of Task, not {task!r}.")
            if missing := [constant for constant in ("tolerance", "cost_weights") if not hasattr(task, constant)]:
                raise ValueError(f"{task.__name__} must set {' and '.join(missing)}.")

    @property
    def name(self) -> str:
        """From the equations' module: "rpr_arm", say."""
        return self.equations.__name__.removesuffix("equations").rstrip("._").rpartition(".")[2] or "mechanism"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.equations.__name__, dict(self.tasks), self.scene)


def _rebuild(module: str, tasks: Mapping[str, type[Task]], scene: type[Scene]) -> System:
    return System(load_equations(module), tasks, scene)
