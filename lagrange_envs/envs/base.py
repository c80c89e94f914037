"""What a single env and a batch have in common. On a batch, every array has a leading axis of envs."""

import dataclasses
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_envs.envs import spaces
from lagrange_envs.envs.camera import Camera
from lagrange_envs.envs.snapshot import Snapshot, restore_snapshot, take_snapshot
from lagrange_envs.envs.task_view import TaskView
from lagrange_envs.episode.options import RENDER_MODES, Options
from lagrange_envs.episode.rewards import goal_reward
from lagrange_envs.episode.state import GOAL_FIELDS, goal_at
from lagrange_envs.errors import NoEpisodeYet, as_floats, check_finite
from lagrange_envs.plain import FrozenDict, as_plain
from lagrange_envs.registry import load_system
from lagrange_envs.runtime.env_kernels import labelled
from lagrange_envs.runtime.model import Floats, Model
from lagrange_envs.runtime.simulation import Simulation
from lagrange_envs.system import System


class Simulated:
    """The attributes and methods that both front ends add to Gymnasium's."""

    metadata: dict[str, Any] = {"render_modes": list(RENDER_MODES), "render_fps": 50}  # noqa: RUF012
    render_mode: str | None
    np_random: np.random.Generator
    np_random_seed: int

    def _build(self, system: System | str, count: int, batched: bool, keywords: Mapping[str, Any]) -> tuple[Any, Any]:
        """Returns one env's observation and action spaces."""
        self.simulation = simulation = Simulation(load_system(system), count, batched, keywords)
        options, equations = simulation.options, simulation.system.equations
        self.render_mode = options.render_mode
        self.metadata = {"render_modes": list(RENDER_MODES), "render_fps": round(1 / options.dt, 9)}
        if self.metadata["render_fps"].is_integer():
            self.metadata["render_fps"] = int(self.metadata["render_fps"])
        self.action_names = spaces.action_names(equations, options)
        selection = simulation.selection
        self.observation_names: Any = selection.labels.get(None, FrozenDict(selection.labels) or ())  # type: ignore[arg-type]
        """One label for each component: a tuple, or a dict of tuples for a Dict observation."""
        self._camera, self._slices = Camera(simulation), selection.slices()
        has_records = bool(options.extra_info) or callable(options.reward)
        self._is_plain = None in selection.labels and not has_records and options.render_mode != "human"
        """Whether the kernel's arrays are the results as they stand."""
        self._model = simulation.nominal
        if options.observation == "goal_dict":  # SB3 takes any env with this attribute for a goal env
            self.compute_reward = self._compute_reward
        return spaces.observation_space(equations, selection, options), spaces.action_space(self._model, options)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "spec" and value is not None:  # so that `to_json` works, whatever form the options came in
            value = dataclasses.replace(value, kwargs=as_plain(value.kwargs))
        super().__setattr__(name, value)
        if name == "np_random":  # Gymnasium's other way to seed
            self.simulation.seeded = False

    def has_wrapper_attr(self, name: str) -> bool:
        """True for the episode's attributes before the first reset too."""
        return hasattr(type(self), name) or hasattr(self, name)

    @property
    def system(self) -> System:
        return self.simulation.system

    @property
    def options(self) -> Options:
        return self.simulation.options

    @property
    def dt(self) -> float:
        return self.options.dt

    @property
    def state(self) -> Floats:
        """A copy of the true [q, q̇], with angles not wrapped."""
        return self._unbatched(np.concatenate([self._read("q"), self._read("qd")], axis=1, dtype=float))

    @property
    def effort(self) -> Floats:
        """What was really applied in the last step, in SI units."""
        return self._unbatched(self._read("effort").astype(float, copy=False))

    @property
    def time(self) -> Any:
        """Seconds since the episode began."""
        return self._unbatched(self._read("steps")) * self.dt

    @property
    def episode_id(self) -> Any:
        """A whole number that changes whenever a new episode begins, even one with the same seed."""
        return self._unbatched(self._read("key") + self.simulation.seedings)

    @property
    def goal(self) -> Floats | None:
        """The goal's present (x, y), or None in a task without one."""
        return self._goals(self._read("steps") * self.dt)

    @property
    def drawn(self) -> dict[str, Any]:
        """The numbers that the task drew for this episode, by name."""
        columns = self._unbatched(self._read("drawn").astype(float)).T
        return dict(zip(self.simulation.task.drawn_names, columns, strict=True))

    @property
    def action_delay(self) -> Any:
        """This episode's, in steps."""
        return self._unbatched(self._read("extra_delay").astype(int)) + self.options.delays[0]

    def goal_ahead(self, seconds: ArrayLike) -> Floats | None:
        """As `goal_at`, with times counted from each env's present."""
        ahead = check_finite("seconds", as_floats("seconds", seconds))
        return self._goals(np.add.outer(self._read("steps") * self.dt, ahead))

    def goal_at(self, times: ArrayLike) -> Floats | None:
        """This episode's goal (…, 2) at any times (…,) in seconds."""
        self._read("steps")
        return self._goals(check_finite("times", as_floats("times", times))[None])

    @property
    def model(self) -> Model:
        """The plant, with its present parameters."""
        values = self.simulation.parameter_values()
        if not np.array_equal(values, self._model.values):
            self._model = Model(self.nominal_model.equations, values, self.dt, self.options.substeps)
        return self._model

    @property
    def nominal_model(self) -> Model:
        """The plant as `params` and `set_params` give it, without what `randomize` drew."""
        return self.simulation.nominal

    @property
    def task(self) -> TaskView:
        """The cost that this episode is judged by."""
        weights = self.simulation.tables["conditions"].read("weights").astype(float)
        weights = weights[0] if weights.shape[:-1] == (1,) else weights
        drawn = self.drawn if self.simulation.started else {}
        return TaskView(self.options.task, self.simulation.task, self.model, weights, drawn)

    def set_params(self, **values: Any) -> None:
        """Change parameters from the next step on. One that is randomized keeps its new value until the next reset."""
        self.simulation.set_params(values)

    def set_options(self, **options: Any) -> None:
        """Replace any of the `CHANGEABLE` options, such as `randomize` or `push`, from each env's next reset."""
        self.simulation.set_options(options)

    def snapshot(self) -> Snapshot:
        return take_snapshot(self.simulation)

    def restore(self, snapshot: Snapshot) -> None:
        restore_snapshot(self.simulation, snapshot)

    def _compute_reward(self, achieved_goal: ArrayLike, desired_goal: ArrayLike, info: Any = None) -> Any:
        """The rewards (…,) for goals (…, 2). By the first env's weight; `info` is not used."""
        goals = [as_floats("A goal", goal) for goal in (achieved_goal, desired_goal)]
        if any(check_finite("A goal", goal).shape[-1:] != (2,) for goal in goals):
            raise ValueError(f"Goals must have shape (…, 2), not {goals[0].shape} and {goals[1].shape}.")
        weights = self.simulation.tables["conditions"].of_env("weights", 0)
        achieved, desired = (list(np.moveaxis(goal, -1, 0)) for goal in goals)
        return np.asarray(goal_reward(self.simulation.task, str(self.options.reward), weights, achieved, desired))[()]

    def _entropy(self) -> int:
        """The seed of a first reset that was given none: `np_random_seed`, unless `np_random` was assigned."""
        return int(self.np_random.integers(2**63)) if self.np_random_seed == -1 else self.np_random_seed

    def _read(self, field: str) -> NDArray[Any]:
        """With a row for each env."""
        if not self.simulation.started:
            raise NoEpisodeYet("Call reset first.")
        return self.simulation.tables["episode"].read(field)

    def _goals(self, times: Floats) -> Floats | None:
        """Goals (envs, …, 2) at times (envs or 1, …)."""
        simulation, each_env = self.simulation, (-1, *[1] * (times.ndim - 1))
        if not simulation.task.route_size:
            return None

        def columns(rows: NDArray[Any]) -> Any:
            return rows.reshape(each_env) if rows.ndim == 1 else [column.reshape(each_env) for column in rows.T]

        p = simulation.equations.Params(*columns(np.atleast_2d(simulation.parameter_values())))
        goal = goal_at(times, simulation.course, p, *(columns(self._read(name)) for name in GOAL_FIELDS))
        return self._unbatched(np.stack(np.broadcast_arrays(*goal, times)[:2], axis=-1, dtype=float))

    def _unbatched(self, array: Any) -> Any:
        return array if self.simulation.batched else array[0]

    def _cut(self, rows: NDArray[np.float32]) -> Any:
        """The kernel's rows in the form of the observation space."""
        return rows if None in self._slices else {key: rows[..., part] for key, part in self._slices.items()}

    def _extras(self) -> dict[str, Any]:
        """What `extra_info` asks for of the last step or reset, with a row for each env."""
        task, records = self.simulation.task, self._records()
        return {name: labelled(task, name, records[name]) for name in self.options.extra_info}

    def _records(self) -> dict[str, Any]:
        records = self.simulation.records
        return records if self.simulation.batched else {name: record[None] for name, record in records.items()}

    def _apply_reward_function(self, rewards: Floats, stepped: Any) -> None:
        """In place. `stepped` holds the indices of the envs that autoreset did not skip, or is None for all."""
        if stepped is None or len(stepped):
            try:
                rewards[slice(None) if stepped is None else stepped] = self._own_rewards(self._records(), stepped)
            except BaseException:
                self.simulation.started = False  # the envs have moved, but the caller will not learn where to
                raise

    def _own_rewards(self, records: Mapping[str, Any], stepped: Any) -> Floats:
        state, effort, goal = (
            records[name].copy() if stepped is None else records[name].take(stepped, axis=0)
            for name in ("state", "effort", "goal")
        )
        what, function = "The reward function's result", cast(Any, self.options.reward)
        result = as_floats(what, np.asarray(function(state, effort, goal if goal.size else None)) * 1.0)
        if result.shape != (len(state),):
            raise ValueError(f"{what} must have shape ({len(state)},), not {result.shape}.")
        return check_finite(what, result)


def info_of_env(info: Mapping[str, Any], env: int) -> dict[str, Any]:
    """One env's copy of an info that has a row for each."""
    return {
        name: info_of_env(rows, env)
        if isinstance(rows, dict)
        else rows[env].copy()
        if rows.ndim > 1
        else rows.item(env)
        for name, rows in info.items()
    }
