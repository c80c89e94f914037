"""What is measured of each episode. A kernel sums it up from the env's own memory, step by step."""

import math
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lagrange_envs.compiler.arguments import Argument, Array
from lagrange_envs.compiler.kernel import Kernel
from lagrange_envs.compiler.table import Layout, Table
from lagrange_envs.episode.fingerprint import cached_by_task
from lagrange_envs.episode.rewards import termination_charge
from lagrange_envs.episode.sensing import moment
from lagrange_envs.episode.setup import GRACE_SECONDS, HOLD_SECONDS
from lagrange_envs.episode.stages import margin
from lagrange_envs.episode.state import Setup, State
from lagrange_envs.ops import Boolean, Number, Vector, dot, maximum, minimum, where
from lagrange_envs.physics.equations import effort_count
from lagrange_envs.physics.vectors import minus
from lagrange_envs.physics.work import step_work
from lagrange_envs.runtime.env_kernels import Form, table_arguments, unpacked
from lagrange_envs.runtime.model import Floats
from lagrange_envs.runtime.simulation import Simulation
from lagrange_envs.tasks import Task

SATURATED = 1 - 1e-6
"""Of an effort's limit. Actions are float32."""


class Sums(NamedTuple):
    """Over an env's first episode so far. Efforts are in fractions of their limits."""

    last_state: Vector
    last_effort: Vector
    is_over: Boolean = False
    reward: Number = 0.0
    cost: Number = 0.0
    last_cost: Number = 0.0
    settling_steps: Number = 0.0
    late_steps: Number = 0.0
    late_errors: Number = 0.0
    """Squared, after the grace period. So too the efforts and their changes, throughout."""
    efforts: Number = 0.0
    changes: Number = 0.0
    work: Number = 0.0
    largest_work: Number = 0.0
    saturated_steps: Number = 0.0
    margin: Number = math.inf

    @classmethod
    def blank(cls, task: Task) -> dict[str, Any]:
        return cls([0.0] * 2 * len(task.equations.JOINTS), [0.0] * effort_count(task.equations))._asdict()


class Tally:
    """Make it right after a reset, and call `add` after each step."""

    def __init__(self, simulation: Simulation) -> None:
        self._simulation, task, options = simulation, simulation.task, simulation.options
        self._p = task.equations.Params(*simulation.parameter_values().T)
        self._weights = [options.cost_weights[name] for name in task.cost_weights]
        self._kernel = _tally_kernel(task, simulation.form)
        self._sums = Table(self._kernel.arguments["sums"], simulation.count, Sums.blank(task))  # type: ignore[arg-type]
        self._sums.unshare()
        envs = simulation.observation_shape[:-1]
        judged = 1 if task.goal_moves else options.steps_in(min(HOLD_SECONDS, options.duration))
        self._recent_errors = np.zeros((int(judged), *envs))
        """Squared, in a ring."""
        self._bindings, self._steps = {}, 0  # type: ignore[var-annotated]
        self.add(np.zeros(envs))

    def add(self, reward: Any) -> None:
        simulation, ring = self._simulation, self._recent_errors
        if self._bindings is not simulation.bindings:
            self._bindings = simulation.bindings
            self._call = self._kernel.bind(self._bindings | {"sums": self._sums}, simulation.batched)
        self._call(simulation.count, 0, reward=np.asarray(reward, float), error=ring[self._steps % len(ring), ...])
        self._steps += 1

    def metrics(self, lengths: NDArray[np.int64], terminated: NDArray[np.bool_]) -> dict[str, Floats]:
        """Those that `report.METRICS` describes, (envs,) each. NaN stands for one that an episode does not have."""
        task, options = self._simulation.task, self._simulation.options
        sums = Sums._make(map(self._sums.read, Sums._fields))
        dt, m = options.dt, effort_count(task.equations)
        steps_lost = np.where(terminated, options.steps_in(options.duration) - lengths, 0)
        recent = self._recent_errors.reshape(-1, len(lengths)).T.copy()  # so that it sums alike in any batch
        with np.errstate(all="ignore"):
            errors = recent.sum(axis=1) / np.minimum(lengths, recent.shape[1])
            if task.goal_moves:
                errors = np.where(sums.late_steps > 0, sums.late_errors / sums.late_steps, errors)
            found = {
                "return": sums.reward,
                "cost": sums.cost + termination_charge(task, self._p, self._weights, sums.last_cost, steps_lost),
                "settling_time": np.where(
                    terminated | (sums.settling_steps > lengths), np.nan, sums.settling_steps * dt
                ),
                "tracking_error": np.sqrt(errors),
                "effort": np.sqrt(sums.efforts / (m * lengths)),
                "smoothness": np.sqrt(sums.changes / (m * (lengths - 1))) / dt,
                "work": sums.work,
                "peak_power": sums.largest_work / dt,
                "saturation": sums.saturated_steps / lengths,
                "margin": np.where(sums.margin < math.inf, sums.margin, np.nan),
            }
        return {name: np.asarray(values) for name, values in found.items()}


@cached_by_task
def _tally_kernel(task: Task, form: Form) -> Kernel:
    def tally(sums: dict[str, Any], reward: Number, error: Number, **tables: Any) -> dict[str, Any]:
        old = Sums(**sums)
        new, squared = _added(*unpacked(task, form.structure, tables), old, reward)
        new, squared = where(old.is_over, (old, error), (new, squared))
        return {"sums": new._asdict(), "error": squared}

    own: dict[str, Argument] = {"sums": Layout.like(Sums.blank(task), "float64", form.width)}
    return Kernel("tally", tally, table_arguments(form) | own | {"reward": Array(), "error": Array()}, form.width)


def _added(setup: Setup, state: State, sums: Sums, reward: Number) -> tuple[Sums, Number]:
    """With the present, and its squared error. Of the start, only whether it is settled and its margin count."""
    task, dt, now = setup.task, setup.settings.dt, moment(setup, state)
    motion, error, has_stepped = [*state.q, *state.qd], task.error(now), state.steps > 0
    cost, change = sum(task.cost_terms(now, state.conditions.weights), 0.0), minus(now.effort, sums.last_effort)
    work = step_work(task.equations, now.p, sums.last_state, motion, state.effort, dt)
    is_late = state.steps * dt > GRACE_SECONDS + 1e-9
    stepped = sums._replace(
        reward=sums.reward + reward,
        cost=sums.cost + cost,
        last_cost=cost,
        late_steps=sums.late_steps + is_late,
        late_errors=sums.late_errors + where(is_late, error * error, 0.0),
        efforts=sums.efforts + dot(now.effort, now.effort),
        changes=sums.changes + where(state.steps > 1, dot(change, change), 0.0),
        work=sums.work + work,
        largest_work=maximum(sums.largest_work, work),
        saturated_steps=sums.saturated_steps + reduce(or_, (abs(share) >= SATURATED for share in now.effort)),
    )
    sums = where(has_stepped, stepped, sums)._replace(
        last_state=motion,
        last_effort=now.effort,
        is_over=state.ended,
        settling_steps=where(error < task.tolerance, sums.settling_steps, state.steps + 1.0),
        margin=minimum(sums.margin, margin(task, now)) if task.limits(now) else sums.margin,
    )
    return sums, where(has_stepped, error * error, 0.0)
