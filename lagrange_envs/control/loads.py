"""Estimates a steady load on each joint, from how exactly seen motion departs from the model's."""

import functools
import math
from typing import Any

import numpy as np

from lagrange_envs.compiler.arguments import Argument, Array
from lagrange_envs.compiler.kernel import Call, Kernel
from lagrange_envs.control.connection import Connection, Flags
from lagrange_envs.errors import check_number
from lagrange_envs.ops import Number, Vector, clip, dot, where
from lagrange_envs.physics.equations import Equations, Params, cached_by_equations, driven_joints
from lagrange_envs.physics.formulas import halves
from lagrange_envs.physics.vectors import minus, plus, plus_diagonal, scaled, times
from lagrange_envs.runtime.model import Floats
from lagrange_envs.runtime.model_kernels import WIDTH, Names, formulas_in, input_sizes, model_layout

MOST = 2.0
"""In effort limits."""
DOUBTED, TRUSTED = 0.6, 0.9
"""A load's squared mean over its mean square, at which none of it counts as steady, and all."""
ROUNDING = 2.0**-22
"""Of float32 observations, as a share of their size."""


def check_adaptation(seconds: Any) -> float:
    return check_number("adaptation, in seconds,", seconds, 1e-6, math.inf)


def bounded(equations: Equations, p: Params, load: Vector) -> Vector:
    """Within what each driven joint could bear. More would be no use, and a model that is far off would wind it up."""
    limits = dict(zip(driven_joints(equations), equations.effort_limits(p), strict=False))
    return [clip(force, -MOST * limits[i], MOST * limits[i]) if i in limits else force for i, force in enumerate(load)]


class LoadObserver:
    """The estimate closes on the force that would explain each step, with a time constant of `seconds`."""

    def __init__(self, connection: Connection, seconds: float) -> None:
        self._connection, self._gain = connection, np.array(-np.expm1(-connection.model.dt / seconds))
        n, m = connection.model.sizes
        self.load = np.zeros((connection.count, n))
        self.effort = np.zeros((connection.count, m))
        """What acts in the step under way."""

    def update(self, before: Floats, after: Floats) -> None:
        """From the states (envs, 2n) at both ends of a step."""
        model, old, self.load = self._connection.model, self.load, np.empty_like(self.load)
        call = model.bound(load_kernel(model.equations, model.unused))
        call(len(old), 0, gain=self._gain, state=before, effort=self.effort, load=old, seen=after, result=self.load)


class SteadyPart:
    """Of an estimated load, what has kept its size for a while.

    To lean a free joint against a push that is over, or against an error of inertia, would upset the balance.
    """

    def __init__(self, shape: tuple[int, ...], share: float) -> None:
        """`share` is a step's weight in the running means."""
        self._share, (self._mean, self._square) = np.array(share), np.zeros((2, *shape))

    def restart(self, restarted: Flags) -> None:
        self._mean[restarted] = self._square[restarted] = 0.0

    def of(self, load: Floats) -> Floats:
        steady = np.empty_like(self._mean)
        arrays = {"load": load, "mean": self._mean, "square": self._square, "steady": steady}
        _steady_call()(load.size, 0, share=self._share, **{name: rows.reshape(-1) for name, rows in arrays.items()})
        return steady


@functools.cache
def _steady_call() -> Call:
    def steady_part(share: Number, load: Number, mean: Number, square: Number, steady: Any) -> dict[str, Any]:
        mean, square = mean + share * (load - mean), square + share * (load * load - square)
        trust = (mean * mean / (square + 1e-300) - DOUBTED) / (TRUSTED - DOUBTED)
        return {"mean": mean, "square": square, "steady": mean * clip(trust, 0.0, 1.0)}

    arguments = {"share": Array(per_env=False)} | dict.fromkeys(("load", "mean", "square", "steady"), Array())
    return Kernel("steady_part", steady_part, arguments, WIDTH).bind({})


@cached_by_equations
def load_kernel(equations: Equations, unused: Names) -> Kernel:
    def load_after(
        model: Any, gain: Number, state: Vector, effort: Vector, load: Vector, seen: Vector, result: Any
    ) -> dict[str, Any]:
        formulas = formulas_in(equations, model, unused)
        dt, (q, _) = formulas.timing.dt, halves(seen)
        shift, gained = halves(minus(seen, formulas.step_under(state, effort, load)))
        inertia = plus_diagonal(formulas.mass_matrix(q), scaled(equations.damping(formulas.p), dt))
        impulse = times(inertia, gained)
        # No force explains a jump in position, as after `restore`.
        jump = [where(abs(each) > ROUNDING * (1 + abs(x)), each / dt, 0.0) for each, x in zip(shift, q, strict=True)]
        is_force = dot(jump, times(inertia, jump)) <= 4 * dot(gained, impulse)
        return {"result": where(is_force, bounded(equations, formulas.p, plus(load, impulse, gain / dt)), load)}

    sizes = input_sizes(equations)
    arguments: dict[str, Argument] = {"model": model_layout(equations), "gain": Array(per_env=False)}
    arguments |= {name: Array(sizes[name]) for name in ("state", "effort", "load")}
    arguments |= {"seen": Array(sizes["state"]), "result": Array(sizes["load"])}
    return Kernel("load_after", load_after, arguments, WIDTH)
