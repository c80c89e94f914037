"""What makes a mechanism an environment: its equations, tasks and drawing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from lagrange_envs.errors import check_choice
from lagrange_envs.names import Named, resolve
from lagrange_envs.physics.equations import Equations, load_equations
from lagrange_envs.rendering.scene import Scene
from lagrange_envs.tasks import Task


@dataclass(frozen=True)
class System:
    """`equations` is the generated module. The first of `tasks` is the default. A scenario is a set of options."""

    equations: Equations
    tasks: Mapping[str, type[Task]]
    scene: type[Scene] = Scene
    scenarios: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        load_equations(self.equations.__name__)
        if not self.tasks:
            raise ValueError("A system needs at least one task.")
        for name, task in self.tasks.items():
            _check_task(name, task)
        if shared := self.scenarios.keys() & self.tasks.keys():
            raise ValueError(f"{shared.pop()!r} names both a task and a scenario: rename one.")

    def task_name(self, choice: Any) -> str:
        """From the `task` option: a name among `tasks`, a subclass of Task, or "module:Class"."""
        if isinstance(choice, str) and (choice in self.tasks or ":" not in choice):
            return check_choice("task", choice, self.tasks)
        kind = resolve("task", choice) if isinstance(choice, str) else choice
        _check_task(choice, kind)
        return next((name for name, own in self.tasks.items() if own is kind), None) or Named.of(kind)

    def task(self, name: str) -> Task:
        """From what `task_name` gave."""
        kind = name.value if isinstance(name, Named) else self.tasks[name]
        return kind(self.equations)

    @property
    def name(self) -> str:
        """From the equations' module: "rpr_arm", say."""
        return self.equations.__name__.removesuffix("equations").rstrip("._").rpartition(".")[2] or "mechanism"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.equations.__name__, dict(self.tasks), self.scene, dict(self.scenarios))


def _check_task(name: Any, task: Any) -> None:
    if not (isinstance(task, type) and issubclass(task, Task)):
        raise ValueError(f"The task {name!r} must be a subclass of Task, not {task!r}.")
    if missing := [constant for constant in ("tolerance", "cost_weights") if not hasattr(task, constant)]:
        raise ValueError(f"{task.__name__} must set {' and '.join(missing)}.")


def _rebuild(module: str, *rest: Any) -> System:
    return System(load_equations(module), *rest)
