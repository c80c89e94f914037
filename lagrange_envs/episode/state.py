"""What `reset` and `step` work on. Each number in it is one env's, or an array or a node with one for each env."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from lagrange_envs.draws import Random, Stream, keys_from_seeds
from lagrange_envs.ops import Boolean, Number, Vector, where
from lagrange_envs.physics.equations import Params, effort_count
from lagrange_envs.tasks import Task


class Plant(NamedTuple):
    params: Params
    substeps: Number


class Conditions(NamedTuple):
    """What `set_options` changes from each env's next reset."""

    weights: Vector
    """Of the cost's terms."""
    sensor_noise: Vector
    action_noise: Number
    push_force: Number
    push_duration: Number
    push_chance: Number
    """Of a new pulse, in each step."""
    push_bearing: Number
    """The angle from +y towards +x. A pulse's is drawn from there up to `push_spread` further."""
    push_spread: Number


class State(NamedTuple):
    """All that an env carries from one step to the next."""

    q: Vector
    qd: Vector
    effort: Vector
    """The mean over the last step, in SI units."""
    previous_action: Vector
    held_pose: Vector
    """What a position servo holds until its first delayed target arrives. Empty for other actions."""
    queue: Sequence[Vector]
    """Actions on their way through the shortest delay, the oldest first."""
    late_actions: Vector
    """For a drawn delay, those that have left the queue: end to end, the newest first."""
    extra_delay: Number
    """This episode's steps beyond the shortest."""
    seen: Vector
    """With a history, the observed components of that many moments: end to end, the newest first."""
    steps: Number
    score: Number
    """The steps within tolerance that count towards success."""
    ended: Boolean
    key: Number
    """The integer that decides this episode's random numbers."""
    route: Vector
    has_fixed_goal: Boolean
    fixed_goal: Vector
    """From the reset's options, in place of the route's."""
    drawn: Vector
    """The task's own numbers."""
    push_left: Number
    """Of the pulse under way, in seconds."""
    push_vector: Vector
    push_step: Number
    """In which step, counted from 1, the next timed pulse begins; or 0."""
    push_index: Number
    """Where that is in `Lookups.push_steps`."""
    plant: Plant
    conditions: Conditions

    def random(self, stream: Stream) -> Random:
        """This step's draws."""
        return Random.stream(self.key, stream, self.steps)


GOAL_FIELDS = ("route", "has_fixed_goal", "fixed_goal")


class Structure(NamedTuple):
    """The choices that decide which code runs. A kernel is compiled for each combination."""

    action: str
    is_delayed: bool
    """Whether the shortest delay is any."""
    delay_span: int
    has_reference: bool
    reward: str | None
    """None if the caller computes it."""
    is_goal_mode: bool
    observed: tuple[tuple[str, str], ...]
    columns: tuple[tuple[int, int], ...]
    """As the `components` and the `columns` of a `Selection`."""

    @property
    def history(self) -> int:
        return 1 + max((age for age, _ in self.columns), default=0)


class Settings(NamedTuple):
    """The numbers that all envs share. A new value of one compiles nothing."""

    dt: Number
    fixed_substeps: Number
    """Or 0, for as many as the parameters need."""
    ticks: Number
    """How often a servo acts in each step."""
    episode_steps: Number
    step_limit: Number
    grace_steps: Number
    needed_score: Number
    action_levels: Number
    action_delay: Number
    """The shortest."""
    last_reference_row: Number
    has_sensor_noise: Boolean
    has_action_noise: Boolean
    has_pushes: Boolean
    renews_plant: Boolean
    """Whether a reset may change an env's plant. So too its conditions."""
    renews_conditions: Boolean
    is_drawn: Sequence[Boolean]
    """For each parameter, then for each component of the start. So too where its draw is in `Lookups.segments`."""
    first_segment: Vector
    segment_count: Vector


class Lookups(NamedTuple):
    """The options that may be of any length, for `take`."""

    segments: Any
    reference: Any
    push_steps: Any
    """Each list of them ends with 0, and the present one comes first."""


class Setup(NamedTuple):
    """All that stays the same from step to step."""

    task: Task
    structure: Structure
    settings: Settings
    nominal: Plant
    """What a reset starts from, before `randomize`."""
    conditions: Conditions
    """What a reset brings in."""
    lookups: Lookups


def seeded_state(setup: Setup, seeds: ArrayLike) -> State:
    """What to pass to the first `reset`, for one seed or an array with one for each env."""
    task, structure = setup.task, setup.structure
    joints, driven = [0.0] * len(task.equations.JOINTS), [0.0] * effort_count(task.equations)
    return State(
        q=joints,
        qd=joints,
        effort=driven,
        previous_action=driven,
        held_pose=driven if structure.action == "position" else [],
        queue=[driven] * setup.settings.action_delay,  # type: ignore[operator]
        late_actions=driven * structure.delay_span,
        extra_delay=0.0,
        seen=[0.0] * (structure.history * len(structure.observed) if structure.history > 1 else 0),
        steps=0,
        score=0,
        ended=False,
        key=keys_from_seeds(seeds),
        route=[0.0] * task.route_size,
        has_fixed_goal=False,
        fixed_goal=[0.0, 0.0] if task.route_size else [],
        drawn=[0.0] * len(task.drawn_names),
        push_left=0.0,
        push_vector=[0.0, 0.0],
        push_step=0.0,
        push_index=0.0,
        plant=setup.nominal,
        conditions=setup.conditions,
    )


def goal_at(
    time: Number, course: Callable[..., Vector], p: Params, route: Vector, has_fixed_goal: Boolean, fixed_goal: Vector
) -> Vector:
    """An episode's goal at a time in seconds, from the `GOAL_FIELDS` of its state. `course` is as `Task.goal`."""
    return where(has_fixed_goal, fixed_goal, course(route, time, p))
