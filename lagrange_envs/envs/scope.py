"""A block of envs as the env kernels see it."""

import copy

from lagrange_envs.compiler.lanes import Lanes
from lagrange_envs.compiler.memory import Array, Block, Record
from lagrange_envs.compiler.random import Random, Stream
from lagrange_envs.envs.layouts import Layouts
from lagrange_envs.ops import Vector, where
from lagrange_envs.physics.equations import Params
from lagrange_envs.physics.integrator import with_waves
from lagrange_envs.tasks import Moment, Task

PERSISTENT_ARRAYS = 7


class Scope:
    """Attributes of the records read and write the envs' memory."""

    def __init__(self, task: Task, block: Block, *arrays: Array) -> None:
        settings, episode, plant, nominal, tuning, queue, columns = arrays
        layouts = Layouts(task)
        self.task, self.equations, self.block = task, task.equations, block
        self.settings = Record(settings.shared(), layouts.settings)
        self.episode = Record(episode.table(), layouts.episode)
        self.plant = Record(plant.table(), layouts.plant)
        self.nominal = Record(nominal.table(), layouts.plant)
        self.tuning = Record(tuning.table(), layouts.tuning)
        self.queue = queue.table()
        """Delayed actions, the oldest first."""
        self.columns = columns.shared()
        """Which features make the observation, then which records make the extras."""

    def assuming(self, **settings: float) -> "Scope":
        """This scope with some settings fixed when recording, so that the code they rule out is dropped."""
        trace, scope = self.block.trace, copy.copy(self)
        scope.settings = Record(self.settings.slots, self.settings.layout)
        vars(scope.settings).update(
            {name: Lanes(trace, Lanes.vector_of(trace, value, 1)) for name, value in settings.items()}
        )
        return scope

    def params(self) -> Params:
        return self.equations.Params(*self.plant.params)

    def pose(self) -> Vector:
        return with_waves(self.equations, self.episode.q, self.episode.waves)

    def random(self, stream: Stream) -> Random:
        """This step's draws."""
        return Random.stream(self.episode.key, stream, self.episode.steps)

    def moment(self, p: Params, q: Vector, qd: Vector, effort: Vector) -> Moment:
        """With the goal at the episode's present time."""
        task, episode = self.task, self.episode
        goal = task.goal_and_velocity(episode.route, episode.steps * self.settings.dt, p)
        if len(goal[0]) != 2 * bool(task.route_size):
            raise ValueError(f"{type(task).__name__} must have both a route_size and a goal (x, y), or neither.")
        if task.route_size:
            is_fixed, *fixed = episode.fixed_goal
            goal = where(is_fixed > 0, (fixed, (0.0, 0.0)), goal)
        return task.moment(p, q, qd, effort, *goal)
