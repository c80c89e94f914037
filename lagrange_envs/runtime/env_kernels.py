"""`reset` and `step` as the kernels that single envs, batches and the SB3 adapter all run."""

from enum import IntEnum
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from lagrange_envs import episode
from lagrange_envs.compiler.arguments import Argument, Array, Chosen, Lookup, Usual
from lagrange_envs.compiler.kernel import Kernel
from lagrange_envs.compiler.table import Layout
from lagrange_envs.episode.actuation import is_no_choice
from lagrange_envs.episode.fingerprint import cached_by_task
from lagrange_envs.episode.sensing import has_undefined_feature, moment, observation_of
from lagrange_envs.episode.stages import records
from lagrange_envs.episode.state import Conditions, Lookups, Settings, Setup, State, Structure
from lagrange_envs.ops import Vector, logical_not, where
from lagrange_envs.physics.equations import effort_count
from lagrange_envs.physics.substeps import MAX_SUBSTEPS
from lagrange_envs.runtime.store import plant_from, state_fields, state_from
from lagrange_envs.tasks import Task

ACTION_DTYPES = ("float32", "float64", "int64")
FLAG = Array(dtypes=("bool",))


class Status(IntEnum):
    """The flags that a kernel reports, each for any env that it served."""

    ENDED = 1
    DUE = 2
    """For a reset, by the mode of autoreset."""
    BAD_ACTION = 4
    FAILED = 8
    TOO_STIFF = 16


class Form(NamedTuple):
    """All that a task's kernels are compiled for."""

    structure: Structure
    records: tuple[str, ...]
    """Which of `record_arrays` a step and a reset hand back beside their usual results."""
    precision: str
    width: int
    batched: bool
    layouts: tuple[tuple[str, Layout], ...]
    usual: Usual | None


class EnvKernels(NamedTuple):
    step: Kernel
    reset: Kernel
    observe: Kernel | None
    """For a batch, of which a reset may leave some envs as they are."""


def record_arrays(task: Task) -> dict[str, Array]:
    equations = task.equations
    return {
        "state": Array(2 * len(equations.JOINTS)),
        "effort": Array(effort_count(equations)),
        "goal": Array(2 if task.route_size else 0),
        "cost_terms": Array(len(task.cost_weights)),
        "residuals": Array(len(task.cost_weights)),
        "margin": Array(),
        "within_tolerance": FLAG,
        "is_success": FLAG,
        "params": Array(len(equations.PARAMETERS)),
    }


def labelled(task: Task, name: str, rows: Any) -> Any:
    """A record's rows (envs, …) as the info shows them: some as a dict of columns."""
    labels = {"cost_terms": task.cost_weights, "residuals": task.cost_weights, "params": task.equations.Params._fields}
    return {label: rows[:, index] for index, label in enumerate(labels[name])} if name in labels else rows


@cached_by_task
def env_kernels(task: Task, form: Form) -> EnvKernels:
    functions, structure = Functions(task, form), form.structure
    tables = table_arguments(form)
    asked = {name: record_arrays(task)[name] for name in form.records}
    driven, observation = effort_count(task.equations), Array(len(structure.columns), ("float32",))
    stepping: dict[str, Argument] = {
        "action": Array(None if structure.action == "discrete" else driven, ACTION_DTYPES),
        "observation": observation,
        "reward": Array(),
        **dict.fromkeys(("terminated", "truncated", "solved", "due"), FLAG),
        **asked,
    }
    if structure.is_delayed:
        stepping["delayed"] = Array(driven, (form.precision,))

    def kernel(function: Any, arguments: dict[str, Argument], **more: Any) -> Kernel:
        return Kernel(function.__name__, function, arguments | tables, form.width, form.precision, **more)

    return EnvKernels(
        kernel(functions.step, stepping, guard=functions.check_action, usual=form.usual),
        kernel(functions.reset, {"chosen": Chosen(), "observation": observation, **asked}),
        kernel(functions.observe, {"observation": observation}) if form.batched else None,
    )


def table_arguments(form: Form) -> dict[str, Argument]:
    """What each of an env's kernels is bound to."""
    return dict(form.layouts) | dict.fromkeys(Lookups._fields, Lookup(form.precision))


def unpacked(task: Task, structure: Structure, tables: dict[str, Any], queue: Any = ()) -> tuple[Setup, State]:
    """From a kernel's view of its `table_arguments`."""
    nominal, conditions = plant_from(task.equations, tables["nominal"]), Conditions(**tables["next_conditions"])
    lookups = Lookups(*(tables[name] for name in Lookups._fields))
    setup = Setup(task, structure, Settings(**tables["settings"]), nominal, conditions, lookups)
    return setup, state_from(task.equations, tables["episode"], tables["plant"], tables["conditions"], queue)


class Functions:
    """Between a kernel's arguments and the pure functions'."""

    def __init__(self, task: Task, form: Form) -> None:
        self._task, self._form = task, form

    def check_action(self, action: Any, settings: dict[str, Any], **others: Any) -> dict[str, Any]:
        if self._form.structure.action == "discrete":
            choices = settings["action_levels"] ** effort_count(self._task.equations)
            is_bad = is_no_choice(action, choices)
        else:
            is_bad = reduce(or_, (entry != entry for entry in action))
        return {"report": {Status.BAD_ACTION: is_bad}}

    def step(self, action: Any, autoreset: dict[str, Any], delayed: Vector = (), **tables: Any) -> dict[str, Any]:
        """`delayed` is one slot of a ring, which acts as a queue of one: the oldest action leaves, the new enters."""
        setup, before = unpacked(self._task, self._form.structure, tables, [delayed])
        state, outcome = episode.step(setup, before, action if isinstance(action, list) else [action])
        # An env that next-step autoreset is about to restart was stepped only because its block was.
        is_restarting = before.ended & autoreset["next_step"]
        counts = logical_not(is_restarting)
        ended = state.ended & counts
        due = is_restarting | (ended & autoreset["same_step"])
        results = state_fields(self._task.equations, state) | {
            "observation": outcome.observation,
            "reward": where(is_restarting, 0.0, outcome.reward),
            "terminated": outcome.terminated & counts,
            "truncated": outcome.truncated & counts,
            "solved": outcome.solved & ended,
            "due": due,
            "report": {Status.ENDED: ended, Status.DUE: due, Status.FAILED: outcome.has_failed & counts},
        }
        if self._form.structure.is_delayed:
            results["delayed"] = state.queue[0]
        return results | {name: outcome.records[name] for name in self._form.records}

    def reset(self, asked: dict[str, Any], wanted: dict[str, Any], **tables: Any) -> dict[str, Any]:
        setup, before = unpacked(self._task, self._form.structure, tables)
        state, observation = episode.reset(setup, before, episode.Request(**asked, **wanted))
        now = moment(setup, state)
        report = {
            Status.FAILED: has_undefined_feature(setup, now),
            Status.TOO_STIFF: state.plant.substeps > MAX_SUBSTEPS,
        }
        results = state_fields(self._task.equations, state) | {"observation": observation, "report": report}
        found = records(setup, state, now)
        return results | {name: found[name] for name in self._form.records}

    def observe(self, **tables: Any) -> dict[str, Any]:
        return {"observation": observation_of(*unpacked(self._task, self._form.structure, tables))}
