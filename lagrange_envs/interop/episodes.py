"""`reset`, and `step` with its autoreset, as operations on arrays."""

import functools
from typing import Any, NamedTuple

from lagrange_envs import episode
from lagrange_envs.compiler.control import when
from lagrange_envs.compiler.trees import leaves, with_leaves
from lagrange_envs.draws import key_from_seed
from lagrange_envs.episode.actuation import is_no_choice
from lagrange_envs.episode.fingerprint import cached_by_task
from lagrange_envs.episode.state import Conditions, Plant, Settings, Setup, State, Structure, seeded_state
from lagrange_envs.interop.operation import Operation, Port
from lagrange_envs.ops import Vector, where
from lagrange_envs.physics.equations import effort_count
from lagrange_envs.physics.formulas import halves
from lagrange_envs.runtime.env_kernels import record_arrays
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


class Operations(NamedTuple):
    """Both take the setup's reals, its integers and the nominal plant first.

    `reset` then takes the seed and each env's offset from it, and gives the motion, the episode, the counters and the
    observation. `step` takes those three, the action and the oldest delayed one. It gives those four, then the action
    to delay, the final observation, the reward, the cost, the `FLAGS` and any `extra_info`. Empty ones are left out.
    """

    reset: Operation
    step: Operation
    episode_size: int


def split_setup(setup: Setup) -> tuple[tuple[Any, ...], list[float], list[int]]:
    """The pattern of the settings and the conditions, their reals, and their integers."""
    values = leaves([setup.settings, setup.conditions])
    pattern = tuple(value if isinstance(value, bool) else type(value) for value in values)
    return pattern, [each for each in values if type(each) is float], [each for each in values if type(each) is int]


@cached_by_task
def episode_operations(task: Task, form: Form) -> Operations:
    equations, structure, functions = task.equations, form.structure, Functions(task, form)
    m, observation = effort_count(equations), Port(len(structure.observed))
    setup = [Port(form.pattern.count(float), "fixed"), Port(form.pattern.count(int), "int64")]
    setup.append(Port(len(equations.PARAMETERS) + 1, "fixed"))
    state = [Port(2 * len(equations.JOINTS)), Port(functions.episode_size, "fixed"), COUNTERS]
    action, delayed = Port(1, "fixed") if structure.action == "discrete" else Port(m), Port(m * structure.is_delayed)
    outcome = [delayed, observation, Port(1), Port(1), *[Port(1, "bool")] * len(FLAGS)]
    for name in form.extra_info:
        array = record_arrays(task)[name]
        outcome.append(Port(array.size or 1, {"within_tolerance": "bool", "params": "fixed"}.get(name, "real")))

    def operation(function: Any, inputs: list[Port], outputs: list[Port]) -> Operation:
        def without_empties(*arrays: Any) -> list[Any]:
            remaining = iter(arrays)
            return [each for each in function(*(next(remaining) if port.size else [] for port in inputs)) if each]

        taken, given = ([port for port in each if port.size] for each in (inputs, outputs))
        width = functools.partial(lane_width, equations, 2)
        return Operation(f"env_{function.__name__}", without_empties, taken, given, width, function == functions.step)

    return Operations(
        operation(functions.reset, [*setup, Port(1, "int64"), Port(1, "int64")], [*state, observation]),
        operation(functions.step, [*setup, *state, action, delayed], [*state, observation, *outcome]),
        functions.episode_size,
    )


class Functions:
    """Between the operations' lists and the pure functions' tuples."""

    def __init__(self, task: Task, form: Form) -> None:
        self._task, self._form = task, form
        blank = self._setup(
            [0.0] * len(form.pattern), [0] * len(form.pattern), [0.0] * (len(task.equations.PARAMETERS) + 1)
        )
        self._blank = seeded_state(blank, 0)
        self.episode_size = len(leaves(_remembered(blank, self._blank)))

    def reset(self, reals: Vector, integers: Vector, plant: Vector, seed: Vector, offset: Vector) -> list[Any]:
        setup = self._setup(reals, integers, plant)
        key = key_from_seed(seed[0] + offset[0])
        return self._restarted(setup, self._blank._replace(key=key, plant=setup.nominal, conditions=setup.conditions))

    def step(
        self, reals: Vector, integers: Vector, plant: Vector, motion: Vector, memory: Vector, counters: Vector,
        action: Vector, oldest: Vector,
    ) -> list[Any]:  # fmt: skip
        setup = self._setup(reals, integers, plant)
        (q, qd), (steps, score, key) = halves(motion), counters
        state = self._blank._replace(q=q, qd=qd, steps=steps, score=score, key=key, queue=[oldest])
        state = _recalled(setup, state._replace(plant=setup.nominal, conditions=setup.conditions), memory)
        state = state._replace(plant=self._simplified(state.plant))
        if setup.structure.action == "discrete":
            choices = setup.settings.action_levels ** len(state.effort)
            action = [where(is_no_choice(action[0], choices), float("nan"), action[0])]

        state, outcome = episode.step(setup, state, action)
        onward = [*_packed(setup, state), list(outcome.observation)]
        # An episode that max_episode_steps cuts short gets no verdict.
        is_success = outcome.solved & (state.steps >= setup.settings.episode_steps)
        flags = outcome.terminated, outcome.truncated, is_success, outcome.has_failed
        extras = outcome._asdict() | {"effort": state.effort, "params": state.plant.params}
        return [
            *when(state.ended, lambda: self._restarted(setup, state), onward),
            state.queue[0] if oldest else [],
            outcome.observation,
            [outcome.reward],
            [sum(outcome.cost_terms, 0.0)],
            *([flag] for flag in flags),
            *(leaves(extras[name]) for name in self._form.extra_info),
        ]

    def _restarted(self, setup: Setup, state: State) -> list[Any]:
        state, observation = episode.reset(setup, state)
        return [*_packed(setup, state), list(observation)]

    def _setup(self, reals: Vector, integers: Vector, plant: Vector) -> Setup:
        task, numbers = self._task, {float: iter(reals), int: iter(integers)}
        values = (each if isinstance(each, bool) else next(numbers[each]) for each in self._form.pattern)
        settings, conditions = with_leaves(_template(task), values)
        nominal = self._simplified(Plant(task.equations.Params(*plant[:-1]), plant[-1]))
        return Setup(task, self._form.structure, settings, nominal, conditions)

    def _simplified(self, plant: Plant) -> Plant:
        return plant._replace(params=plant.params._replace(**dict.fromkeys(self._form.unused, 0.0)))


def _template(task: Task) -> tuple[Settings, Conditions]:
    """With the right number of leaves in each field."""
    each = [0] * len(task.equations.PARAMETERS)
    settings = Settings(*[0] * len(Settings._fields))._replace(is_randomized=each, lowest=each, highest=each)  # type: ignore[arg-type]
    return settings, Conditions([0] * len(task.cost_weights), [0] * 2 * len(task.equations.JOINTS), 0, 0, 0, 0)


def _remembered(setup: Setup, state: State) -> list[Any]:
    """The reals beyond the motion that a later step of the episode reads, and that differ between envs."""
    conditions, settings = state.conditions, setup.settings
    push = [conditions.push_left, conditions.push_vector] if settings.has_pushes else []
    return [state.route, state.held_pose, state.plant if settings.renews_plant else [], push]


def _recalled(setup: Setup, state: State, memory: Vector) -> State:
    route, held_pose, plant, push = with_leaves(_remembered(setup, state), memory)
    conditions = state.conditions._replace(push_left=push[0], push_vector=push[1]) if push else state.conditions
    return state._replace(route=route, held_pose=held_pose, plant=plant or state.plant, conditions=conditions)


def _packed(setup: Setup, state: State) -> list[Any]:
    return [[*state.q, *state.qd], leaves(_remembered(setup, state)), [state.steps, state.score, state.key]]
