"""The dynamics of one system at given parameters, on NumPy arrays."""

import math
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_envs.compiler.kernel import Kernel
from lagrange_envs.compiler.table import Table
from lagrange_envs.errors import (
    LARGEST,
    SimulationError,
    as_floats,
    check_finite,
    check_integer,
    check_number,
)
from lagrange_envs.physics import formulas
from lagrange_envs.physics.equations import Equations, driven_joints, load_equations, state_names
from lagrange_envs.physics.parameters import parameter_names
from lagrange_envs.physics.substeps import MAX_SUBSTEPS, SUBSTEPS_PER_RADIAN

Floats = NDArray[np.float64]
FLOAT64 = np.dtype(np.float64)
MIN_DT, MAX_DT = 1e-6, 1.0


def check_timing(dt: Any, substeps: Any) -> tuple[float, int | None]:
    fixed = None if substeps is None else check_integer("substeps", substeps, 1, MAX_SUBSTEPS)
    return check_number("dt", dt, MIN_DT, MAX_DT), fixed


class Model:
    """M(q) q̈ + C(q, q̇) q̇ + G(q) + B q̇ = τ for n joints, m of them driven, in SI units. Immutable.

    Methods take array-likes with any leading axes, which broadcast against each other. A batch's model has
    one set of parameters for each env, along the last leading axis. Make one with `make_model`.
    """

    values: Floats
    """The parameters in the order of `params`: (P,), or (envs, P)."""
    dt: float
    substeps: Any
    """RK4 steps in `dt`: an int, or an array with one for each env. Unless fixed, fast spins take more."""
    fixed_substeps: int | None
    table: Table
    """All of the above, as kernels read them."""
    _equations: Equations
    _version: Any
    _n: int
    _m: int
    _shared: bool
    _kernels: dict[str, Kernel]

    def __init__(self, equations: Equations, values: Floats, dt: float, substeps: int | None, what: str = "") -> None:
        """`values` must have been checked. `what` names them in the error if they are too stiff."""
        layout = formulas.model_layout(equations)
        rows = np.empty((*values.shape[:-1], layout.size))
        rows[:] = layout.pack(dt=dt, substeps=substeps or 1, substeps_per_radian=0 if substeps else SUBSTEPS_PER_RADIAN)
        rows[..., layout["params"]] = values
        table = Table(rows, math.prod(values.shape[:-1]), formulas.WIDTH)
        counts = np.full(values.shape[:-1], float(substeps or 1))
        needed = np.empty_like(counts)
        formulas.formula_kernel(equations, "substeps", ())((table.memory, needed), 0, table.count, 0)
        refused = np.flatnonzero(needed > (MAX_SUBSTEPS if substeps is None else 1e300))
        if refused.size:
            raise too_stiff(what or f"The parameters{f' of env {refused[0]}' * (values.ndim > 1)}", dt)
        if substeps is None:
            table.write(layout["substeps"], counts := needed)
        self.__dict__.update(
            _equations=equations,
            _version=equations.Params,
            values=_frozen(values),
            dt=dt,
            substeps=_frozen(counts, int) if counts.ndim else int(counts),
            fixed_substeps=substeps,
            table=table,
            _n=len(equations.JOINTS),
            _m=len(driven_joints(equations)),
            _shared=values.ndim == 1,
            _kernels={},
        )

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("A Model is immutable: make another with make_model, or call env.set_params.")

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.equations.__name__, self.values, self.dt, self.fixed_substeps)

    def __repr__(self) -> str:
        return f"Model({self._equations.__name__}, dt={self.dt}, substeps={self.substeps})"

    @property
    def equations(self) -> Equations:
        if self._equations.Params is not self._version:
            raise ValueError(
                f"{self._equations.__name__} was reloaded after this was made: make the env or model anew."
            )
        return self._equations

    @cached_property
    def params(self) -> Mapping[str, Any]:
        columns = self.values.tolist() if self._shared else self.values.T
        return MappingProxyType(dict(zip(parameter_names(self.equations), columns, strict=True)))

    @cached_property
    def state_names(self) -> tuple[str, ...]:
        return state_names(self.equations)

    @cached_property
    def effort_limits(self) -> Floats:
        """(m,): the largest force or torque on each driven joint."""
        return _frozen(self._stacked(self.equations.effort_limits(self.p)))

    @cached_property
    def joint_limits(self) -> Floats:
        """(n, 2): each joint's low and high stop, infinite where it has none."""
        ranges = zip(self.equations.JOINTS, self.equations.joint_ranges(self.p), strict=True)
        rows = [self._stacked(limits if joint.has_stops else (-np.inf, np.inf)) for joint, limits in ranges]
        return _frozen(np.stack(rows, axis=-2))

    @cached_property
    def actuation_matrix(self) -> Floats:
        """(n, m): τ = actuation_matrix @ effort."""
        return _frozen(np.eye(self._n)[:, driven_joints(self.equations)])

    def mass_matrix(self, q: ArrayLike) -> Floats:
        """M: (…, n, n)."""
        return self._evaluate("mass_matrix", (self._n, self._n), (self._n,), ("q",), (q,))

    def coriolis_matrix(self, q: ArrayLike, qd: ArrayLike) -> Floats:
        """C, from the Christoffel symbols of M: (…, n, n)."""
        return self._evaluate("coriolis_matrix", (self._n, self._n), (self._n,) * 2, ("q", "qd"), (q, qd))

    def gravity_forces(self, q: ArrayLike) -> Floats:
        """G, the gradient of the potential energy: (…, n)."""
        return self._evaluate("gravity_forces", (self._n,), (self._n,), ("q",), (q,))

    def forward_dynamics(self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike) -> Floats:
        """q̈ (…, n) under τ (…, n), with damping but without limits, stops or soil."""
        n = self._n
        return self._evaluate("forward_dynamics", (n,), (n, n, n), ("q", "qd", "tau"), (q, qd, tau))

    def inverse_dynamics(self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike) -> Floats:
        """τ (…, n) that gives q̈ (…, n), with damping but without limits, stops or soil."""
        n = self._n
        return self._evaluate("inverse_dynamics", (n,), (n, n, n), ("q", "qd", "qdd"), (q, qd, qdd))

    def contact_forces(self, q: ArrayLike, qd: ArrayLike) -> Floats:
        """The soil's generalised force (…, n) on a moving tip; zero at rest, in the air or without soil."""
        return self._evaluate("contact_forces", (self._n,), (self._n,) * 2, ("q", "qd"), (q, qd))

    def energy(self, q: ArrayLike, qd: ArrayLike) -> Floats:
        """Kinetic plus potential energy (…,) in joules, the latter zero at y = 0."""
        return self._evaluate("energy", (), (self._n,) * 2, ("q", "qd"), (q, qd))[()]

    def tip_position(self, q: ArrayLike) -> Floats:
        """(…, 2) in metres."""
        return self._evaluate("tip_position", (2,), (self._n,), ("q",), (q,))

    def tip_jacobian(self, q: ArrayLike) -> Floats:
        """∂tip/∂q: (…, 2, n)."""
        return self._evaluate("tip_jacobian", (2, self._n), (self._n,), ("q",), (q,))

    def derivative(self, state: ArrayLike, effort: ArrayLike) -> Floats:
        """ẋ = f(x, u): (…, 2n) from (…, 2n) and (…, m), without limits, stops or soil."""
        size = 2 * self._n
        return self._evaluate("derivative", (size,), (size, self._m), ("state", "effort"), (state, effort))

    def step(self, state: ArrayLike, effort: ArrayLike) -> Floats:
        """The state (…, 2n) one `dt` later, as the env computes it. A joint past a stop starts from the stop."""
        size = 2 * self._n
        return self._evaluate("step", (size,), (size, self._m), ("state", "effort"), (state, effort))

    def rollout(self, state: ArrayLike, efforts: ArrayLike) -> Floats:
        """The states (…, T + 1, 2n) that efforts (…, T, m) lead through, the given one first."""
        size, efforts = 2 * self._n, check_finite("efforts", as_floats("efforts", efforts))
        if efforts.ndim < 2 or efforts.shape[-1] != self._m:
            raise ValueError(f"efforts must have shape (…, T, {self._m}), not {efforts.shape}.")
        steps = efforts.shape[-2]
        flat = efforts.reshape(*efforts.shape[:-2], steps * self._m)
        batch, table, (start, flat) = self._broadcast((size, steps * self._m), ("state", "efforts"), (state, flat))
        states = np.empty((*batch, steps + 1, size))
        states[..., 0, :] = check_finite("state", start, LARGEST)
        if formulas.rollout_kernel(self.equations)((table, states, flat), 0, math.prod(batch), steps):
            self._explain_failure((), (), np.abs(states).sum(axis=-1), batch)
        return states

    def linearize(self, state: ArrayLike, effort: ArrayLike, continuous: bool = False) -> tuple[Floats, Floats]:
        """(A, B), of shapes (…, 2n, 2n) and (…, 2n, m): the exact Jacobians of `step`, or of `derivative`.

        At a stop or in soil they are those of the active branch; at an effort limit, of the unsaturated side.
        """
        size, names = 2 * self._n, ("state", "effort")
        batch, table, inputs = self._broadcast((size, self._m), names, (state, effort))
        slopes = np.empty((*batch, size + self._m, size))
        kernel = formulas.jacobian_kernel(self.equations, "derivative" if continuous else "step")
        if kernel((table, slopes, *inputs), 0, math.prod(batch), size + self._m):
            self._explain_failure(names, inputs, slopes, batch)
        jacobian = slopes.swapaxes(-1, -2)
        return jacobian[..., :size].copy(), jacobian[..., size:].copy()

    @property
    def p(self) -> Any:
        """The parameters as the generated equations and tasks take them."""
        return self.equations.Params(*self.values.T)

    def _stacked(self, columns: Any) -> Floats:
        return np.stack([np.broadcast_to(column, self.values.shape[:-1]) for column in columns], axis=-1)

    def _evaluate(
        self, name: str, shape: tuple[int, ...], sizes: tuple[int, ...], names: tuple[str, ...], inputs: Any
    ) -> Floats:
        kernel = self._kernels.get(name)
        if kernel is None:
            kernel = self._kernels[name] = formulas.formula_kernel(self.equations, name, sizes)
        # One ready-made state is the call whose overhead matters, so it skips all conversion.
        if self._shared and all(map(_is_ready_vector, inputs, sizes)):
            batch, table, count, result = (), self.table.memory, 1, np.empty(shape)
        else:
            batch, table, inputs = self._broadcast(sizes, names, inputs)
            count, result = math.prod(batch), np.empty(batch + shape)
        if kernel((table, result, *inputs), 0, count, 0):
            self._explain_failure(names, inputs, result, batch)
        return result

    def _broadcast(self, sizes: tuple[int, ...], names: tuple[str, ...], inputs: Any) -> tuple[Any, Floats, Any]:
        """The common leading shape, and the parameter table and inputs with a row for each of its entries."""
        arrays = [as_floats(name, value) for name, value in zip(names, inputs, strict=True)]
        for name, array, size in zip(names, arrays, sizes, strict=True):
            if array.shape[-1:] != (size,):
                raise ValueError(f"{name} must have shape (…, {size}), not {array.shape}.")
        envs = self.values.shape[:-1]
        shapes = {array.shape[:-1] for array in arrays}
        if len(shapes) == 1 and (self._shared or envs in shapes):
            return shapes.pop(), self.table.memory, arrays
        try:
            batch = np.broadcast_shapes(envs, *shapes)
        except ValueError:
            given = ", ".join(f"{name} {array.shape}" for name, array in zip(names, arrays, strict=True))
            raise ValueError(f"Leading axes do not broadcast: {given}{f', envs {envs}' * bool(envs)}.") from None
        table = self.table
        if not self._shared and batch != envs:
            rows = table.read()
            rows = np.broadcast_to(rows, (*batch, rows.shape[-1])).reshape(-1, rows.shape[-1])
            table = Table(rows, len(rows), formulas.WIDTH)
        return (
            batch,
            table.memory,
            [np.broadcast_to(array, batch + array.shape[-1:]).copy() for array in arrays],
        )

    def _explain_failure(self, names: tuple[str, ...], inputs: Any, result: Floats, batch: Any) -> NoReturn:
        for name, array in zip(names, inputs, strict=True):
            check_finite(name, array, LARGEST)
        sizes = np.nan_to_num(np.abs(result), nan=np.inf).reshape(math.prod(batch), -1).max(axis=1)
        index = tuple(int(i) for i in np.unravel_index(sizes.argmax(), batch))
        raise diverged(f"The model{f' at index {index}' * bool(batch)}", self.fixed_substeps)


def too_stiff(what: str, dt: float) -> SimulationError:
    return SimulationError(
        f"{what} are too stiff to integrate in {MAX_SUBSTEPS:,} substeps of dt={dt:g}, or leave a joint with no "
        "inertia. Shorten dt, lower the damping or effort limits, or give the lightest body more mass or inertia."
    )


def diverged(what: str, fixed_substeps: int | None) -> SimulationError:
    remedy = "Raise substeps or leave it at None" if fixed_substeps else "Shorten dt, add damping or start slower"
    return SimulationError(f"{what} diverged: its state grew past {LARGEST:g}. {remedy}.")


def _is_ready_vector(value: Any, size: int) -> bool:
    return type(value) is np.ndarray and value.dtype is FLOAT64 and value.strides == (8,) and len(value) == size


def _frozen(array: Floats, dtype: type = float) -> NDArray[Any]:
    copy: NDArray[Any] = np.array(array, dtype)
    copy.flags.writeable = False
    return copy


def _rebuild(module: str, values: Floats, dt: float, substeps: int | None) -> Model:
    return Model(load_equations(module), values, dt, substeps)
