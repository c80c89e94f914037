"""`reset`, and `step` with its autoreset, as operations on arrays."""

import functools
from typing import Any, NamedTuple

from lagrange_envs import episode
from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.trees import leaves, with_leaves
from lagrange_envs.draws import key_from_seed
from lagrange_envs.episode.actuation import is_no_choice
from lagrange_envs.episode.fingerprint import cached_by_task
from lagrange_envs.episode.pushes import Pulses
from lagrange_envs.episode.state import Conditions, Lookups, Plant, Settings, Setup, State, Structure, seeded_state
from lagrange_envs.interop.operation import Operation, Port
from lagrange_envs.ops import Vector, where
from lagrange_envs.physics.equations import effort_count
from lagrange_envs.physics.formulas import halves
from lagrange_envs.runtime.env_kernels import FLAG, record_arrays
from lagrange_envs.runtime.store import lane_width
from lagrange_envs.tasks import Task

FLAGS = ("terminated", "truncated", "is_success", "has_failed")
COUNTERS = Port(3, "int64")


class Form(NamedTuple):
    """All that the operations are made for. Numbers are inputs, so that new ones compile nothing."""

    structure: Structure
    pattern: tuple[Any, ...]
    """Of the leaves of the settings and the conditions: each flag's value, and each number's type."""
    extra_info: tuple[str, ...]
    unused: tuple[str, ...]
    """The parameters that are always zero."""
    lookups: tuple[int, ...]
    """The size of each."""


class Operations(NamedTuple):
    """Both take the setup's reals, its integers, the nominal plant and the lookups first.

    `reset` then takes the seed and each env's offset from it. It gives the state's motion, recent, episode and
    counters, and the observation. `step` takes those four, the action and the oldest delayed one. It gives those five,
    then the action to delay, the final observation, the reward, the cost, the `FLAGS` and any `extra_info`. Empty ones
    are left out.
    """

    reset: Operation
    step: Operation
    recent_size: int
    episode_size: int


def split_setup(settings: Settings, conditions: Conditions) -> tuple[tuple[Any, ...], list[float], list[int]]:
    """The pattern of the settings and the conditions, their reals, and their integers."""
    values = leaves([settings, conditions])
    pattern = tuple(value if isinstance(value, bool) else type(value) for value in values)
    return pattern, [each for each in values if type(each) is float], [each for each in values if type(each) is int]


@cached_by_task
def episode_operations(task: Task, form: Form) -> Operations:
    equations, structure, functions = task.equations, form.structure, Functions(task, form)
    m, observation = effort_count(equations), Port(len(structure.columns))
    setup = [Port(form.pattern.count(float), "fixed"), Port(form.pattern.count(int), "int64")]
    setup += [Port(len(equations.PARAMETERS) + 1, "fixed"), *(Port(size, "lookup") for size in form.lookups)]
    state = [Port(2 * len(equations.JOINTS)), Port(functions.recent_size)]
    state += [Port(functions.episode_size, "fixed"), COUNTERS]
    action, delayed = Port(1, "fixed") if structure.action == "discrete" else Port(m), Port(m * structure.is_delayed)
    outcome = [delayed, observation, Port(1), Port(1), *[Port(1, "bool")] * len(FLAGS)]
    for name in form.extra_info:
        array = record_arrays(task)[name]
        outcome.append(Port(array.size or 1, "bool" if array == FLAG else "fixed" if name == "params" else "real"))

    def operation(function: Any, inputs: list[Port], outputs: list[Port]) -> Operation:
        def without_empties(*arrays: Any) -> list[Any]:
            remaining = iter(arrays)
            values: list[Any] = [next(remaining) if port.size else [] for port in inputs]
            results = function(functions.setup(*values[: len(setup)]), *values[len(setup) :])
            return [each for each in results if each]

        taken, given = ([port for port in each if port.size] for each in (inputs, outputs))
        width = functools.partial(lane_width, equations, 2)
        return Operation(f"env_{function.__name__}", without_empties, taken, given, width, function == functions.step)

    return Operations(
        operation(functions.reset, [*setup, Port(1, "int64"), Port(1, "int64")], [*state, observation]),
        operation(functions.step, [*setup, *state, action, delayed], [*state, observation, *outcome]),
        functions.recent_size,
        functions.episode_size,
    )


class Functions:
    """Between the operations' lists and the pure functions' tuples."""

    def __init__(self, task: Task, form: Form) -> None:
        self._task, self._form = task, form
        size, plant = len(form.pattern), [0.0] * (len(task.equations.PARAMETERS) + 1)
        blank = self.setup([0.0] * size, [0] * size, plant, [], [], [])
        self._blank = seeded_state(blank, 0)
        _, self.recent_size, self.episode_size, _ = map(len, _packed(blank, self._blank))

    def reset(self, setup: Setup, seed: Vector, offset: Vector) -> list[Any]:
        key = key_from_seed(seed[0] + offset[0])
        return self._restarted(setup, self._blank._replace(key=key, plant=setup.nominal, conditions=setup.conditions))

    def step(
        self,
        setup: Setup,
        motion: Vector,
        recent: Vector,
        memory: Vector,
        counters: Vector,
        action: Vector,
        oldest: Vector,
    ) -> list[Any]:
        (q, qd), (steps, score, key) = halves(motion), counters
        late_actions, seen = with_leaves([self._blank.late_actions, self._blank.seen], recent)
        state = self._blank._replace(q=q, qd=qd, steps=steps, score=score, key=key, queue=[oldest])
        state = state._replace(late_actions=late_actions, seen=seen)
        state = _recalled(setup, state._replace(plant=setup.nominal, conditions=setup.conditions), memory)
        state = state._replace(plant=self._simplified(state.plant))
        if setup.structure.action == "discrete":
            choices = setup.settings.action_levels ** len(state.effort)
            action = [where(is_no_choice(action[0], choices), float("nan"), action[0])]

        state, outcome = episode.step(setup, state, action)
        onward = [*_packed(setup, state), list(outcome.observation)]
        flags = outcome.terminated, outcome.truncated, outcome.records["is_success"], outcome.has_failed
        return [
            *when(state.ended, lambda: self._restarted(setup, state), onward),
            state.queue[0] if oldest else [],
            outcome.observation,
            [outcome.reward],
            [sum(outcome.records["cost_terms"], 0.0)],
            *([flag] for flag in flags),
            *(leaves(outcome.records[name]) for name in self._form.extra_info),
        ]

    def _restarted(self, setup: Setup, state: State) -> list[Any]:
        state, observation = episode.reset(setup, state)
        return [*_packed(setup, state), list(observation)]

    def setup(self, reals: Vector, integers: Vector, plant: Vector, *lookups: Any) -> Setup:
        task, numbers = self._task, {float: iter(reals), int: iter(integers)}
        values = (each if isinstance(each, bool) else next(numbers[each]) for each in self._form.pattern)
        settings, conditions = with_leaves(_template(task), values)
        nominal = self._simplified(Plant(task.equations.Params(*plant[:-1]), plant[-1]))
        return Setup(task, self._form.structure, settings, nominal, conditions, Lookups(*lookups))

    def _simplified(self, plant: Plant) -> Plant:
        return plant._replace(params=plant.params._replace(**dict.fromkeys(self._form.unused, 0.0)))


def _template(task: Task) -> tuple[Settings, Conditions]:
    """With the right number of leaves in each field."""
    states = [0] * 2 * len(task.equations.JOINTS)
    each = [0] * len(task.equations.PARAMETERS) + states
    settings = Settings(*[0] * len(Settings._fields))._replace(is_drawn=each, first_segment=each, segment_count=each)  # type: ignore[arg-type]
    conditions = Conditions(*[0] * len(Conditions._fields))  # type: ignore[arg-type]
    return settings, conditions._replace(weights=[0] * len(task.cost_weights), sensor_noise=states)


def _remembered(setup: Setup, state: State) -> dict[str, Any]:
    """The fields with no derivative that a later step of the episode reads, and that differ between envs."""
    names = ["route", "held_pose", "drawn"]
    if setup.structure.delay_span:
        names.append("extra_delay")
    if setup.settings.renews_plant:
        names.append("plant")
    if setup.settings.has_pushes:
        names += Pulses._fields
    return {name: getattr(state, name) for name in names}


def _recalled(setup: Setup, state: State, memory: Vector) -> State:
    return state._replace(**with_leaves(_remembered(setup, state), memory))


def _packed(setup: Setup, state: State) -> list[Any]:
    motion, recent = [*state.q, *state.qd], [*state.late_actions, *state.seen]
    return [motion, recent, leaves(_remembered(setup, state)), [state.steps, state.score, state.key]]
