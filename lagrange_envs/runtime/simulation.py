"""A batch of envs as memory and kernels. The Gymnasium and SB3 front ends only shape its results."""

import os
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from lagrange_envs.compiler.arguments import WrongArgument
from lagrange_envs.compiler.kernel import Call
from lagrange_envs.compiler.lookup import BoundLookup
from lagrange_envs.compiler.table import Table
from lagrange_envs.draws import keys_from_seeds
from lagrange_envs.episode.fingerprint import check_unchanged
from lagrange_envs.episode.options import Options, changed_options
from lagrange_envs.episode.reference import Spline
from lagrange_envs.episode.setup import lookups_for, stages_needed, structure_for
from lagrange_envs.errors import SimulationError
from lagrange_envs.physics.equations import Equations, effort_count
from lagrange_envs.physics.integrator import has_diverged
from lagrange_envs.physics.parameters import updated_values
from lagrange_envs.physics.substeps import MAX_SUBSTEPS
from lagrange_envs.runtime import requests
from lagrange_envs.runtime.blueprint import blueprint_for
from lagrange_envs.runtime.env_kernels import Form, Status, env_kernels, record_arrays
from lagrange_envs.runtime.model import Floats, Model, diverged, too_stiff
from lagrange_envs.runtime.plant import check_draws, plant_fields
from lagrange_envs.runtime.store import lane_width, make_tables, shared_fields, usual_case
from lagrange_envs.system import System

FAULTS = int(Status.BAD_ACTION | Status.FAILED | Status.TOO_STIFF)
FLOAT32 = np.dtype(np.float32)
STATE_TABLES = ("episode", "plant", "conditions")
LEAST_WORK = 100_000
"""Operations that a thread must be given to repay sharing a step with it."""


class Simulation:
    """`count` envs of one system and task. Every method either succeeds or, on bad input, changes nothing."""

    def __init__(self, system: System, count: int, batched: bool, keywords: Mapping[str, Any]) -> None:
        self.system, self.count, self.batched = system, count, batched
        self.options, self.task, self.nominal, self.selection = blueprint_for(system, keywords, count, batched)
        options, equations = self.options, system.equations

        self.started = self.seeded = False
        self.seedings: Any = 0
        """How often each env was seeded, which tells apart episodes that have one key."""
        self.stages = stages_needed(options)
        """The optional ones that some env may need. They only turn on, as envs keep old values until their reset."""
        self.queue = np.zeros((options.delays[0], *self._envs, effort_count(equations)), options.precision)
        """A ring of delayed actions, in which the oldest is at `queue_start`."""
        self.queue_start = 0
        self.earlier_pushes: Floats = np.zeros(0)
        """The `push_steps` of replaced options, which episodes that began before may still need."""
        self._build({"plant": plant_fields(self.nominal)})

    @property
    def equations(self) -> Equations:
        """Refuses if the system was derived again since, as the kernels hold the old physics."""
        return self.nominal.equations

    @property
    def _envs(self) -> tuple[int, ...]:
        return (self.count,) if self.batched else ()

    def _build(self, stored: Mapping[str, Mapping[str, Any]]) -> None:
        """Make the tables, with any `stored` fields in place of blank ones, and the kernels."""
        task, options, equations = self.task, self.options, self.equations
        structure = structure_for(options, self.selection)
        width = lane_width(equations, self.count, options.precision)
        shared = shared_fields(task, options, self.stages)
        self.tables = make_tables(task, structure, options.precision, self.count, width, {**shared, **stored})
        layouts = tuple((name, table.layout) for name, table in self.tables.items())

        wanted = {*options.extra_info, *(("state", "effort", "goal") if callable(options.reward) else ())}
        self._records = {name: array for name, array in record_arrays(task).items() if name in wanted}
        self.records: dict[str, NDArray[Any]] = {}
        """What the last step or reset handed back beside its usual results."""
        usual = usual_case(self.tables, shared, self.stages) if width > 1 else None
        self.form = Form(structure, tuple(self._records), options.precision, width, self.batched, layouts, usual)
        self._kernels = env_kernels(task, self.form)
        self.course = Spline(options.reference).goal if options.reference else task.goal
        """As `Task.goal`, on NumPy values."""
        self._has_more_arrays = bool(self._records) or structure.is_delayed
        self.observation_shape = (*self._envs, len(structure.columns))
        self.solved, self.due = np.zeros(self._envs, bool), np.zeros(self._envs, bool)
        """After a step: whether it ended each env's episode in success, and whether autoreset must now `restart` it."""
        self._everyone = None if self.batched else np.zeros(1, np.int64)
        self._renew_lookups()
        self.connect(new_options=False)

    def connect(self, new_options: bool = True) -> None:
        """Bind the kernels to the tables. Needed again whenever a table has moved or an option has changed."""
        tables, batched = self.tables, self.batched
        if new_options:
            for name, fields in shared_fields(self.task, self.options, self.stages).items():
                tables[name].write_all(fields)
            self._renew_lookups()
        tables["episode"].unshare()
        if "renews_conditions" in self.stages:
            tables["conditions"].unshare()
        tables["nominal"] = tables["plant"]
        if "renews_plant" in self.stages:
            tables["plant"].unshare()
            tables["nominal"] = Table(tables["plant"].layout, self.count, plant_fields(self.nominal))

        work = self.count * int(np.max(self.nominal.substeps)) * (self.equations.OPERATIONS + 20)
        threads = min(self.options.threads, work // LEAST_WORK, os.cpu_count() or 1)
        self.bindings = tables | self._lookups
        """All that a kernel with the `table_arguments` is bound to. It is another dict whenever any has moved."""
        self._step: Call = self._kernels.step.bind(self.bindings, batched, threads)
        self._reset: Call = self._kernels.reset.bind(self.bindings, batched)

    def _renew_lookups(self) -> None:
        lookups = lookups_for(self.task, self.options)
        self._push_steps = np.concatenate([lookups.push_steps, self.earlier_pushes])
        named = lookups._replace(push_steps=self._push_steps)._asdict()
        self._lookups = {name: BoundLookup(values, self.options.precision) for name, values in named.items()}

    def model_with(self, values: Floats, changes: Mapping[str, Any] | None) -> Model:
        values = updated_values(self.equations, values, changes, self.count if self.batched else None)
        return Model(self.equations, values, self.options.dt, self.options.substeps)

    def reset(self, seed: Any, options: Any, entropy: Callable[[], int]) -> NDArray[np.float32]:
        """Every env's observation. Envs that have never had a seed take theirs as if it were `entropy()`."""
        call, mask = self._reset, None
        if options is not None:
            wanted, mask = requests.parse_request(options, self.task, self.nominal, self.options, self._envs)
            if not self.started and mask is not None and not mask.all():
                raise ResetNeeded("Reset all envs before resetting some of them with reset_mask.")
            call = self._reset_to(wanted) if wanted else call
        if seed is not None or not self.seeded:
            self._seed(seed, mask, entropy)

        observation = np.empty(self.observation_shape, FLOAT32)
        self.started = True
        if mask is not None and self._kernels.observe:
            self._kernels.observe.bind(self.bindings)(self.count, 0, observation=observation)
            chosen = np.flatnonzero(mask)
        else:
            chosen = np.arange(self.count) if self._everyone is None else self._everyone
        if self._records:
            self._make_records()
        self.restart(chosen, observation, call)
        return observation

    def _reset_to(self, wanted: Mapping[str, Floats]) -> Call:
        asked: Mapping[str, Any] = {f"has_{name}": True for name in wanted}
        request = {
            name: Table(self.tables[name].layout, self.count, fields)
            for name, fields in {"asked": asked, "wanted": wanted}.items()
        }
        return self._kernels.reset.bind(self.bindings | request, self.batched)

    def _seed(self, seed: Any, mask: NDArray[np.bool_] | None, entropy: Callable[[], int]) -> None:
        seeds, has_seed = requests.parse_seeds(seed, self.count)
        if not self.seeded and not has_seed.all():
            seeds = np.where(has_seed, seeds, requests.parse_seeds(entropy(), self.count)[0])
            has_seed = np.ones(self.count, bool)
        if mask is not None:
            has_seed = has_seed & mask
        is_for_all = has_seed.all()
        self.tables["episode"].write("key", keys_from_seeds(seeds), None if is_for_all else has_seed)
        self.seeded, self.seedings = True, self.seedings + (1 if is_for_all else has_seed)

    def restart(self, chosen: NDArray[np.int64], observation: NDArray[np.float32], call: Call | None = None) -> None:
        """Begin the next episodes of the `chosen` envs, and replace their rows of the observation and the `records`."""
        status = (call or self._reset)(self.count, len(chosen), chosen=chosen, observation=observation, **self.records)
        if status:
            self._fail(status)

    def step(self, action: Any, observation: Any, reward: Any, terminated: Any, truncated: Any) -> int:
        """Fill the four arrays, `solved`, `due` and `records`, and give the `Status` flags."""
        if not self.started:
            raise ResetNeeded("Call reset before step.")
        if type(action) is not np.ndarray:
            action = requests.as_actions(action, self.options, self._envs, self.task)
        call = self._step_with_more_arrays if self._has_more_arrays else self._step
        try:
            status = call(
                self.count,
                0,
                action=action,
                observation=observation,
                reward=reward,
                terminated=terminated,
                truncated=truncated,
                solved=self.solved,
                due=self.due,
            )
        except WrongArgument:
            converted = requests.as_actions(action, self.options, self._envs, self.task)
            if converted is action:
                raise
            return self.step(converted, observation, reward, terminated, truncated)
        if status & FAULTS:
            requests.check_actions(action, self.options, self.task, self.batched)
            self._fail(status)
        return status

    def _step_with_more_arrays(self, count: int, length: int, **arrays: Any) -> int:
        if self._records:
            self._make_records()
            arrays |= self.records
        if not len(self.queue):
            return self._step(count, length, **arrays)
        status = self._step(count, length, delayed=self.queue[self.queue_start], **arrays)
        if not status & Status.BAD_ACTION:
            self.queue_start = (self.queue_start + 1) % len(self.queue)
        return status

    def _make_records(self) -> None:
        envs = self.count if self.batched else None
        self.records = {name: np.empty(each.shape(envs, 0), each.dtypes[0]) for name, each in self._records.items()}

    def _fail(self, status: int) -> NoReturn:
        self.started = False
        if status & Status.TOO_STIFF:
            env = np.argmax(self.tables["plant"].read("substeps") > MAX_SUBSTEPS)
            raise too_stiff(f"The parameters that randomize drew for {self._name(env)}", self.options.dt)
        episode = self.tables["episode"]
        with np.errstate(all="ignore"):
            is_lost = np.asarray(has_diverged(list(episode.read("q").T), list(episode.read("qd").T)))
        if is_lost.any():
            raise diverged(f"The motion of {self._name(is_lost.argmax())}", self.options.substeps)
        raise SimulationError(
            f"The reward or a feature of {type(self.task).__name__} is not finite: check the task's formulas."
        )

    def _name(self, env: Any) -> str:
        name = f"{self.system.name} ({self.options.task})"
        return f"env {env} of {name}" if self.batched else name

    def parameter_values(self) -> Floats:
        """The plant's present parameters: (P,) if all envs have the same, else (count, P)."""
        if "renews_plant" not in self.stages:
            return self.nominal.values
        values = self.tables["plant"].read("params").astype(float, copy=False)
        return values if self.batched else values[0]

    def set_params(self, changes: Mapping[str, Any]) -> None:
        nominal = self.model_with(self.nominal.values, changes)
        check_draws(nominal, self.options)
        present = self.model_with(self.parameter_values(), changes) if "renews_plant" in self.stages else nominal
        self.nominal = nominal
        self.tables["plant"] = Table(self.tables["plant"].layout, self.count, plant_fields(present))
        if any(joint.has_stops for joint in nominal.equations.JOINTS):
            low, high = np.moveaxis(present.joint_limits, -1, 0)
            self.tables["episode"].write("q", self.tables["episode"].read("q").clip(low, high))
        self.connect(new_options=False)

    def set_options(self, changes: Mapping[str, Any]) -> None:
        options: Options = changed_options(self.system, self.options, changes)
        check_draws(self.nominal, options)
        if options.push != self.options.push:
            self._keep_timed_pushes(len(lookups_for(self.task, options).push_steps))
        self.stages |= stages_needed(options)
        if changes.keys() - {"randomize", "start"}:
            self.stages |= {"renews_conditions"}
        self.options = options
        self.connect()

    def _keep_timed_pushes(self, places: int) -> None:
        """Move the steps that episodes under way still wait for that many places on, behind a new list."""
        episode = self.tables["episode"]
        indices, is_waiting = episode.read("push_index"), episode.read("push_step") > 0
        self.earlier_pushes = np.zeros(0)
        if is_waiting.any():
            last = int(indices[is_waiting].max())
            self.earlier_pushes = self._push_steps[: last + np.argmin(self._push_steps[last:]) + 1]
            episode.write("push_index", indices + places)

    def __getstate__(self) -> dict[str, Any]:
        made = ("system", "count", "batched", "options", "task", "nominal", "selection")
        played = ("started", "seeded", "seedings", "stages", "queue", "queue_start", "earlier_pushes")
        tables = {name: self.tables[name].read_all() for name in STATE_TABLES}
        return {name: getattr(self, name) for name in (*made, *played)} | {"tables": tables}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        check_unchanged(self.task)
        self.queue = np.array(self.queue, self.options.precision)
        self._build(state["tables"])
