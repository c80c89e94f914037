"""A batch of envs as memory and kernels. The Gymnasium and SB3 front ends only shape its results."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from lagrange_envs.compiler.random import keys_from_seeds
from lagrange_envs.compiler.table import Table
from lagrange_envs.envs import kernels, requests
from lagrange_envs.envs.features import select_features
from lagrange_envs.envs.layouts import Layouts, Status
from lagrange_envs.envs.options import CHANGEABLE, changed_options, check_size, parse_options
from lagrange_envs.envs.plant import check_randomize, parameter_extremes, plant_table
from lagrange_envs.envs.settings import settings_row, switches_needed, tuning_row
from lagrange_envs.envs.snapshot import Snapshot, check_snapshot
from lagrange_envs.envs.threads import LEAST_WORK, Threaded
from lagrange_envs.errors import LARGEST, SimulationError, check_mapping
from lagrange_envs.physics.equations import Equations, driven_joints
from lagrange_envs.physics.model import Floats, Model, diverged, too_stiff
from lagrange_envs.physics.parameters import default_values, updated_values
from lagrange_envs.physics.substeps import MAX_SUBSTEPS
from lagrange_envs.system import System

FLOAT32 = np.dtype(np.float32)
FAULTS = int(Status.BAD_ACTION | Status.DIVERGED | Status.TOO_STIFF | Status.NOT_FINITE)
NOTHING = np.empty(0)
SAVED_TABLES = ("episode", "plant", "tuning", "queue")


class Simulation:
    """`count` envs of one system and task. Every method either succeeds or, on bad input, changes nothing."""

    def __init__(self, system: System, count: int, batched: bool, keywords: Mapping[str, Any]) -> None:
        equations, keywords = system.equations, dict(keywords)
        params = keywords.pop("params", None)
        self.system, self.count, self.batched = system, count, batched
        self.options = options = parse_options(system, keywords, batched)
        check_size(options, count, len(driven_joints(equations)))
        self._describe()
        self.nominal = self._model(equations, default_values(equations), params)
        check_randomize(self.nominal, options)

        self.started = self.seeded = False
        self.seedings: Any = 0
        """How often each env was seeded, which tells apart episodes that have one key."""
        self.switches = frozenset(switches_needed(options))
        self.episode = self._table(np.zeros(self.layouts.episode.size))
        self.plant = plant_table(self.nominal, count, self.width)
        self.tuning = self._table(tuning_row(self.task, self.layouts, options))
        self.queue = self._table(np.zeros(options.action_delay * len(driven_joints(equations))))
        self._connect()

    def _describe(self) -> None:
        """Set what follows from the options that never change."""
        options, equations = self.options, self.system.equations
        self.task = self.system.tasks[options.task](equations)
        self.layouts = Layouts(self.task)
        self.width = kernels.lane_width(equations, self.count)
        self.selection = select_features(self.task, options.observation)
        self._plain_request = self._table(self.layouts.request.pack(chosen=1))
        self.observation_shape = (self.count, len(self.selection.columns))

        wanted = {*options.extra_info, *("state", "effort", "goal") * callable(options.reward)}
        wanted |= {"state", "effort", "goal", "params"} if self._keeps_final() and not self.selection.labels else set()
        columns, self.recorded = list[int](), dict[str, slice]()
        for name, place in self.layouts.records.items():
            if name in wanted or (wanted and name == "stepped"):
                indices = range(self.layouts.records.size)[place]
                self.recorded[name] = slice(len(columns), len(columns) + np.size(indices))
                columns += np.atleast_1d(indices).tolist()
        self._columns, self._extras_size = np.array(self.selection.columns + columns, float), len(columns)

        driven, levels = len(driven_joints(equations)), options.action_levels
        self._choices: int | None = levels**driven if levels else None
        joints = () if levels else (driven,)
        self.action_shape = (self.count, *joints) if self.batched else joints
        self._float32_strides = np.empty(self.action_shape, np.float32).strides

    def _keeps_final(self) -> bool:
        return self.options.autoreset_mode == AutoresetMode.SAME_STEP

    def _connect(self) -> None:
        """Lay out what the kernels are called with. Needed again whenever a table or an option changes."""
        owned = {"redraw": self.plant, "retune": self.tuning}
        for table in (self.episode, self.queue, *(owned[name] for name in owned if name in self.switches)):
            table.unshare()
        settings = settings_row(
            self.task, self.layouts, self.options, self.switches, self.observation_shape[1], self._extras_size
        )
        nominal = plant_table(self.nominal, self.count, self.width) if "redraw" in self.switches else self.plant
        tables = (self.episode, self.plant, nominal, self.tuning, self.queue)
        self._persistent = (settings, *(table.memory for table in tables), self._columns)

        self.final_observations = np.empty(self.observation_shape, np.float32) if self._keeps_final() else NOTHING
        self.verdicts = np.zeros(self.count, bool)
        """Whether each episode that the last step ended was solved; elsewhere meaningless."""
        self.extras = np.empty((self.count, self._extras_size))
        """The last step's records, in the columns that `recorded` gives."""
        self._step_arrays = (*self._persistent, self.final_observations, self.verdicts, self.extras)

        identity = self.nominal.equations, type(self.task), self.width
        self._reset_kernel, self._step_kernel = (
            kernels.reset_kernel(*identity),
            kernels.step_kernel(*identity, self.task.tolerance),
        )
        work = self.count * int(np.max(self.nominal.substeps)) * (self.system.equations.OPERATIONS + 20)
        self._threads = min(self.options.threads, work // LEAST_WORK, self.count // self.width)
        if self._threads > 1:
            self._step_kernel = Threaded(self._step_kernel, self._threads, self.width)

    def _table(self, rows: Floats) -> Table:
        return Table(rows, self.count, self.width)

    def _model(self, equations: Equations, values: Floats, changes: Mapping[str, Any] | None) -> Model:
        values = updated_values(equations, values, changes, self.count if self.batched else None)
        return Model(equations, values, self.options.dt, self.options.substeps)

    def reset(self, seed: Any, options: Any, entropy: Callable[[], int]) -> NDArray[np.float32]:
        """Every env's observation row. Envs that have never had a seed take theirs as if it were `entropy()`."""
        request, chosen = (self._plain_request, None) if options is None else self._request(options)
        if seed is not None or not self.seeded:
            seeds, seeded = requests.parse_seeds(seed, self.count)
            if not self.seeded and not seeded.all():
                drawn, _ = requests.parse_seeds(entropy(), self.count)
                seeds, seeded = np.where(seeded, seeds, drawn), seeded | True
            seeded = seeded if chosen is None else seeded & chosen
            self.episode.write(self.layouts.episode["key"], keys_from_seeds(seeds), seeded)
            self.seeded = True
            self.seedings = self.seedings + (1 if chosen is None and seeded.all() else seeded)

        observations = np.empty(self.observation_shape, np.float32)
        self.started = True
        status = self._reset_kernel((*self._persistent, request.memory, observations), 0, self.count, 0)
        if status:
            self._fail(status)
        return observations

    def _request(self, options: Any) -> tuple[Table, NDArray[np.bool_] | None]:
        """What the reset kernel is asked, and which envs it is asked of: None for all."""
        options = check_mapping("reset's options", options, ("state", "goal", *["reset_mask"] * self.batched))
        mask, equations = options.get("reset_mask"), self.system.equations
        chosen = None if mask is None else requests.parse_mask(mask, self.count)
        if not self.started and chosen is not None and not chosen.all():
            raise ResetNeeded("Reset all envs before resetting some of them with reset_mask.")
        rows = requests.request_rows(self.task, self.layouts.request, options, chosen, self.count, self.batched)
        if options.get("state") is not None:
            extremes = parameter_extremes(equations, self.nominal.values, self.options.randomize)
            requests.check_within_stops(equations, rows[..., self.layouts.request["state"]], extremes, chosen)
        return self._table(rows), chosen

    def step(self, actions: Any, observations: Any, rewards: Any, terminated: Any, truncated: Any) -> int:
        """Fill the four arrays, which must have `observation_shape` in float32, then `count` float64s and bools."""
        if not self.started:
            raise ResetNeeded("Call reset before step.")
        is_float32 = (
            type(actions) is np.ndarray
            and actions.dtype is FLOAT32
            and actions.shape == self.action_shape
            and actions.strides == self._float32_strides
        )
        if not is_float32:
            actions = requests.as_actions(actions, self.action_shape)
        if self._threads > 1:  # or one thread could step before another finds the fault
            requests.check_actions(actions, self._choices, self.batched)
        arrays = (*self._step_arrays, actions, observations, rewards, terminated, truncated)
        status = self._step_kernel(arrays, 0, self.count, is_float32)
        if status & FAULTS:
            requests.check_actions(actions, self._choices, self.batched)
            self._fail(status)
        return status

    def _fail(self, status: int) -> NoReturn:
        self.started = False
        if status & Status.TOO_STIFF:
            env = np.argmax(self.plant.read(self.layouts.plant["substeps"]) > MAX_SUBSTEPS)
            raise too_stiff(f"The parameters that randomize drew for {self._name(env)}", self.options.dt)
        if not status & Status.DIVERGED:
            raise SimulationError(
                f"The reward or a feature of {type(self.task).__name__} is not finite: check the task's formulas."
            )
        env = np.argmin(np.abs(self.read("q", "qd")).sum(axis=1) < LARGEST)
        raise diverged(f"The motion of {self._name(env)}", self.options.substeps)

    def _name(self, env: Any) -> str:
        return f"{f'env {env} of ' * self.batched}{self.system.name} ({self.options.task})"

    def read(self, *fields: str) -> Floats:
        """Adjacent fields of `Layouts.episode`, as (count, k), or (count,) for one that is a single number."""
        first, last = (self.layouts.episode[name] for name in (fields[0], fields[-1]))
        return self.episode.read(first if len(fields) == 1 else slice(first.start, last.stop))  # type: ignore[union-attr]

    def parameter_values(self) -> Floats:
        """The plant's present parameters: (P,) if all envs have the same, else (count, P)."""
        if "redraw" not in self.switches:
            return self.nominal.values
        values = self.plant.read(self.layouts.plant["params"])
        return values if self.batched else values[0]

    def set_params(self, changes: Mapping[str, Any]) -> None:
        equations = self.nominal.equations
        nominal = self._model(equations, self.nominal.values, changes)
        check_randomize(nominal, self.options)
        present = self._model(equations, self.parameter_values(), changes) if "redraw" in self.switches else nominal
        self.nominal, self.plant = nominal, plant_table(present, self.count, self.width)
        low, high = np.moveaxis(present.joint_limits, -1, 0)
        self.episode.write(self.layouts.episode["q"], self.read("q").clip(low, high))
        self._connect()

    def set_options(self, changes: Mapping[str, Any]) -> None:
        options = changed_options(self.system, self.options, changes)
        check_randomize(self.nominal, options)
        # Switches only turn on, as envs keep their old values until their next reset.
        self.switches |= switches_needed(options) | ({"retune"} if set(changes) - {"randomize"} else set())
        self.options = options
        self._connect()

    def snapshot(self) -> Snapshot:
        if not self.started:
            raise ResetNeeded("Call reset before snapshot.")
        changeable = {name: _thawed(getattr(self.options, name)) for name in CHANGEABLE}
        tables = {name: getattr(self, name).read() for name in SAVED_TABLES}
        return Snapshot(self._configuration(), changeable, self.switches, self.nominal.values, tables)

    def restore(self, snapshot: Snapshot) -> None:
        check_snapshot(snapshot, self._configuration())
        pairs = {name: (getattr(self, name), snapshot.tables[name]) for name in SAVED_TABLES}
        for name, (table, rows) in pairs.items():
            if rows.shape not in ((table.fields,), (self.count, table.fields)):
                raise ValueError(f"The snapshot is of another configuration: its {name} has shape {rows.shape}.")
        self.started = self.seeded = True
        same_params = np.array_equal(snapshot.nominal, self.nominal.values)
        same_options = all(getattr(self.options, name) == value for name, value in snapshot.changeable.items())
        if same_params and same_options and snapshot.switches == self.switches:  # a planner's usual case
            for table, rows in pairs.values():
                table.write(slice(None), rows)
            return
        self.nominal, self.switches = self._model(self.nominal.equations, snapshot.nominal, None), snapshot.switches
        self.options = changed_options(self.system, self.options, snapshot.changeable)
        for name, (_, rows) in pairs.items():
            setattr(self, name, self._table(rows))
        self._connect()

    def _configuration(self) -> dict[str, Any]:
        free = (*CHANGEABLE, "extra_info", "render_mode", "render_size", "threads")
        fixed = {
            name: "a function" if callable(value) else _thawed(value)
            for name, value in vars(self.options).items()
            if name not in free
        }
        identity = {"system": self.system.name, "parameter list": self.system.equations.Params._fields}
        return identity | {"num_envs": self.count if self.batched else None} | fixed

    def __getstate__(self) -> dict[str, Any]:
        kept = ("system", "count", "batched", "options", "nominal", "started", "seeded", "seedings", "switches")
        return {name: getattr(self, name) for name in kept} | {
            name: getattr(self, name).read() for name in SAVED_TABLES
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        self._describe()
        for name in SAVED_TABLES:
            setattr(self, name, self._table(state[name]))
        self._connect()


def _thawed(option: Any) -> Any:
    return dict(option) if isinstance(option, dict) else option
