"""The dynamics of one system at given parameters, on NumPy arrays."""

import math
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from types import MappingProxyType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lagrange_envs.compiler.arguments import WrongArgument
from lagrange_envs.compiler.kernel import Call, Kernel
from lagrange_envs.compiler.table import Table
from lagrange_envs.errors import LARGEST, SimulationError, as_floats, check_finite
from lagrange_envs.physics.equations import (
    Equations,
    driven_joints,
    effort_count,
    load_equations,
    state_names,
)
from lagrange_envs.physics.integrator import Timing
from lagrange_envs.physics.parameters import parameter_names, unused_parameters
from lagrange_envs.physics.substeps import MAX_SUBSTEPS
from lagrange_envs.runtime import model_kernels as kernels

Floats = NDArray[np.float64]


class Model:
    """M(q) q̈ + C(q, q̇) q̇ + G(q) + B q̇ = τ + Q for n joints and m efforts, in SI units. Immutable.

    Methods take array-likes with any leading axes, which broadcast against each other. A batch's model has
    one set of parameters for each env, along the last leading axis. Make one with `make_model`.
    """

    values: Floats
    """The parameters in the order of `params`: (P,), or (envs, P)."""
    dt: float
    substeps: Any
    """RK4 steps in `dt`: an int, or an array with one for each env. Unless fixed, the motion may ask for more."""
    fixed_substeps: int | None
    table: Table
    """All of the above, as kernels read them."""
    _equations: Equations
    _version: Any
    _n: int
    _m: int
    _shared: bool
    _sizes: Mapping[str, int]
    _formulas: dict[str, tuple[Kernel, Call]]
    _calls: dict[Kernel, Call]

    def __init__(self, equations: Equations, values: Floats, dt: float, substeps: int | None, what: str = "") -> None:
        """`values` must have been checked. `what` names them in the error if they are too stiff."""
        envs = values.shape[:-1]
        timing = Timing(dt, substeps or 1, not substeps)
        table = Table(kernels.model_layout(equations), math.prod(envs), {"params": values} | timing._asdict())
        needed = np.empty(envs)
        call = kernels.formula_kernel(equations, "substeps", (), None).bind({"model": table}, bool(envs))
        call(table.count, 0, result=needed)
        is_refused = needed > (MAX_SUBSTEPS if substeps is None else 1e300)
        if is_refused.any():
            raise too_stiff(what or f"The parameters{f' of env {is_refused.argmax()}' if envs else ''}", dt)
        counts = needed if substeps is None else np.full(envs, substeps)
        table.write("substeps", counts)
        self.__dict__.update(
            _equations=equations,
            _version=equations.Params,
            values=_frozen(values),
            dt=dt,
            substeps=_frozen(counts, int) if counts.ndim else int(counts),
            fixed_substeps=substeps,
            table=table,
            _n=len(equations.JOINTS),
            _m=effort_count(equations),
            _shared=values.ndim == 1,
            _sizes=kernels.input_sizes(equations),
            _formulas={},
            _calls={},
        )

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("A Model is immutable: make another with make_model, or call env.set_params.")

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.equations.__name__, tuple(self.params), self.values, self.dt, self.fixed_substeps)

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
        """(m,): the largest force or torque on each driven joint, then the largest of each input."""
        return _frozen(stacked(self.equations.effort_limits(self.p), self.values.shape[:-1]))

    @cached_property
    def friction(self) -> Floats:
        """(n,): each joint's Coulomb friction."""
        return _frozen(stacked(self.equations.friction(self.p), self.values.shape[:-1]))

    @property
    def sizes(self) -> tuple[int, int]:
        """(n, m): the numbers of joints and of efforts."""
        return self._n, self._m

    @cached_property
    def joint_limits(self) -> Floats:
        """(n, 2): each joint's low and high stop, infinite where it has none."""
        ranges = zip(self.equations.JOINTS, self.equations.joint_ranges(self.p), strict=True)
        envs = self.values.shape[:-1]
        rows = [stacked(limits if joint.has_stops else (-np.inf, np.inf), envs) for joint, limits in ranges]
        return _frozen(np.stack(rows, axis=-2))

    @cached_property
    def actuation_matrix(self) -> Floats:
        """(n, m): τ = actuation_matrix @ effort. With inputs, a batch's model has one for each env."""
        equations, envs = self.equations, self.values.shape[:-1]
        of_joints = np.eye(self._n)[:, driven_joints(equations)]
        if not equations.INPUTS:
            return _frozen(of_joints)
        if equations.input_matrix is None:
            raise ValueError(
                "This system has no actuation_matrix, as the forces of its inputs are no constant matrix times them. "
                "linearize(state, effort, continuous=True) gives their effect in a state."
            )
        rows = zip(of_joints, equations.input_matrix(self.p), strict=True)
        return _frozen(np.stack([stacked([*own, *further], envs) for own, further in rows], axis=-2))

    def mass_matrix(self, q: ArrayLike) -> Floats:
        """M: (…, n, n)."""
        return self._evaluate("mass_matrix", (self._n, self._n), {"q": q})

    def coriolis_matrix(self, q: ArrayLike, qd: ArrayLike) -> Floats:
        """C, from the Christoffel symbols of M, with the gyroscopic terms of a moving frame: (…, n, n)."""
        return self._evaluate("coriolis_matrix", (self._n, self._n), {"q": q, "qd": qd})

    def gravity_forces(self, q: ArrayLike) -> Floats:
        """G, the gradient of the potential energy, with the centrifugal force of a moving frame: (…, n)."""
        return self._evaluate("gravity_forces", (self._n,), {"q": q})

    def forward_dynamics(self, q: ArrayLike, qd: ArrayLike, tau: ArrayLike) -> Floats:
        """q̈ (…, n) under τ (…, n), with damping but without limits, stops, friction or soil."""
        return self._evaluate("forward_dynamics", (self._n,), {"q": q, "qd": qd, "tau": tau})

    def inverse_dynamics(self, q: ArrayLike, qd: ArrayLike, qdd: ArrayLike) -> Floats:
        """τ (…, n) that gives q̈ (…, n), with damping but without limits, stops, friction or soil."""
        return self._evaluate("inverse_dynamics", (self._n,), {"q": q, "qd": qd, "qdd": qdd})

    def contact_forces(self, q: ArrayLike, qd: ArrayLike) -> Floats:
        """The soil's generalised force (…, n) on a moving tip; zero at rest, in the air or without soil."""
        return self._evaluate("contact_forces", (self._n,), {"q": q, "qd": qd})

    def energy(self, q: ArrayLike, qd: ArrayLike) -> Floats:
        """Kinetic plus potential energy (…,) in joules, the latter zero at y = 0. In a moving frame, Jacobi's."""
        return self._evaluate("energy", (), {"q": q, "qd": qd})[()]

    def tip_position(self, q: ArrayLike) -> Floats:
        """(…, 2) in metres."""
        return self._evaluate("tip_position", (2,), {"q": q})

    def tip_jacobian(self, q: ArrayLike) -> Floats:
        """∂tip/∂q: (…, 2, n)."""
        return self._evaluate("tip_jacobian", (2, self._n), {"q": q})

    def derivative(self, state: ArrayLike, effort: ArrayLike) -> Floats:
        """ẋ = f(x, u): (…, 2n) from (…, 2n) and (…, m), without limits, stops, friction or soil."""
        return self._evaluate("derivative", (2 * self._n,), {"state": state, "effort": effort})

    def step(self, state: ArrayLike, effort: ArrayLike) -> Floats:
        """The state (…, 2n) one `dt` later, as the env computes it. A joint past a stop starts from the stop."""
        return self._evaluate("step", (2 * self._n,), {"state": state, "effort": effort})

    def rollout(self, state: ArrayLike, efforts: ArrayLike) -> Floats:
        """The states (…, T + 1, 2n) that efforts (…, T, m) lead through, the given one first."""
        size, efforts = 2 * self._n, check_finite("efforts", as_floats("efforts", efforts))
        if efforts.ndim < 2 or efforts.shape[-1] != self._m:
            raise ValueError(f"efforts must have shape (…, T, {self._m}), not {efforts.shape}.")
        steps = efforts.shape[-2]
        inputs = {"state": state, "efforts": efforts.reshape(*efforts.shape[:-2], steps * self._m)}
        batch, table, rows = self._broadcast(inputs, {"state": size, "efforts": steps * self._m})
        count, start = math.prod(batch), check_finite("state", rows["state"], LARGEST)
        states = np.empty((count, steps + 1, size))
        states[:, 0] = start
        call = self.bound(kernels.rollout_kernel(self.equations, self.unused), table)
        if call(count, steps, start=start, efforts=rows["efforts"].reshape(count, steps, self._m), states=states):
            self._explain_failure({}, states, batch)
        return states.reshape(*batch, steps + 1, size)

    def linearize(self, state: ArrayLike, effort: ArrayLike, continuous: bool = False) -> tuple[Floats, Floats]:
        """(A, B), of shapes (…, 2n, 2n) and (…, 2n, m): the exact Jacobians of `step`, or of `derivative`.

        At a stop or in soil they are those of the active branch; at an effort limit, of the unsaturated side.
        """
        jacobian = self._jacobian("derivative" if continuous else "step", {"state": state, "effort": effort})
        return jacobian[..., : 2 * self._n].copy(), jacobian[..., 2 * self._n :].copy()

    def step_under(self, state: ArrayLike, effort: ArrayLike, load: ArrayLike) -> Floats:
        """For controllers: `step`, with a further steady force (…, n) on the joints."""
        return self._evaluate("step_under", (2 * self._n,), {"state": state, "effort": effort, "load": load})

    def slopes_under(self, state: ArrayLike, effort: ArrayLike, load: ArrayLike) -> Floats:
        """The Jacobian (…, 2n, 2n + m + n) of `step_under`."""
        return self._jacobian("step_under", {"state": state, "effort": effort, "load": load})

    def using(self, library: str) -> Any:
        """The same methods on the values of "torch", "jax", "casadi" or "sympy", each with a further `params`."""
        return pkgutil.resolve_name("lagrange_envs.interop.faces:ModelFace")(self, library)

    @property
    def p(self) -> Any:
        """The parameters as the generated equations and tasks take them."""
        return self.equations.Params(*self.values.T)

    @cached_property
    def unused(self) -> tuple[str, ...]:
        """The optional parameters that are zero, which its kernels are compiled without."""
        return unused_parameters(self.equations, self.values, ())

    @cached_property
    def _numba_type_(self) -> Any:
        """How numba takes a Model as an argument. Imported by name, as it is a layer above this one."""
        return pkgutil.resolve_name("lagrange_envs.interop.numba_model:type_of")(self)

    def bound(self, kernel: Kernel, table: Table | None = None) -> Call:
        """A kernel whose one table is `model`, bound to these parameters, or to a `table` of them repeated."""
        if table is not None and table is not self.table:
            return kernel.bind({"model": table})
        if kernel not in self._calls:
            self._calls[kernel] = kernel.bind({"model": self.table})
        return self._calls[kernel]

    def _evaluate(self, name: str, shape: tuple[int, ...], inputs: dict[str, Any]) -> Floats:
        if name not in self._formulas:
            kernel = kernels.formula_kernel(
                self.equations, name, tuple(inputs), math.prod(shape), kernels.WIDTH, self.unused
            )
            self._formulas[name] = kernel, kernel.bind({"model": self.table}, batched=False)
        kernel, for_one_state = self._formulas[name]
        # One ready-made state is the call whose overhead matters, so it goes straight to the kernel's own checks.
        if self._shared and getattr(next(iter(inputs.values())), "ndim", 0) == 1:
            result = np.empty(shape)
            try:
                if not for_one_state(1, 0, result=result if len(shape) == 1 else result.reshape(-1), **inputs):
                    return result
            except WrongArgument:
                pass
        batch, table, rows = self._broadcast(inputs, self._sizes)
        result = np.empty((math.prod(batch), math.prod(shape)))
        if self.bound(kernel, table)(len(result), 0, result=result, **rows):
            self._explain_failure(rows, result, batch)
        return result.reshape(batch + shape)

    def _jacobian(self, name: str, inputs: dict[str, Any]) -> Floats:
        size, directions = 2 * self._n, sum(self._sizes[each] for each in inputs)
        batch, table, rows = self._broadcast(inputs, self._sizes)
        slopes = np.empty((math.prod(batch), directions, size))
        kernel = kernels.jacobian_kernel(self.equations, name, kernels.WIDTH, self.unused, tuple(inputs))
        if self.bound(kernel, table)(len(slopes), directions, slopes=slopes, **rows):
            self._explain_failure(rows, slopes, batch)
        return slopes.reshape(*batch, directions, size).swapaxes(-1, -2)

    def _broadcast(
        self, inputs: Mapping[str, Any], sizes: Mapping[str, int]
    ) -> tuple[tuple[int, ...], Table, dict[str, Floats]]:
        """The common leading shape, and the parameters' table and the inputs with a row for each of its entries."""
        arrays = {name: as_floats(name, value) for name, value in inputs.items()}
        for name, array in arrays.items():
            if array.shape[-1:] != (sizes[name],):
                raise ValueError(f"{name} must have shape (…, {sizes[name]}), not {array.shape}.")
        envs, table = self.values.shape[:-1], self.table
        shapes = {array.shape[:-1] for array in arrays.values()}
        if len(shapes) == 1 and (self._shared or envs in shapes):
            (batch,) = shapes
        else:
            try:
                batch = np.broadcast_shapes(envs, *shapes)
            except ValueError:
                given = [f"{name} {array.shape}" for name, array in arrays.items()] + ([f"envs {envs}"] if envs else [])
                raise ValueError(f"Leading axes do not broadcast: {', '.join(given)}.") from None
            arrays = {name: np.broadcast_to(array, (*batch, sizes[name])).copy() for name, array in arrays.items()}
            if not self._shared and batch != envs:
                order = np.broadcast_to(np.arange(table.count), batch).ravel()
                table = Table(table.layout, len(order), {name: rows[order] for name, rows in table.read_all().items()})
        if len(batch) != 1:
            arrays = {name: array.reshape(math.prod(batch), sizes[name]) for name, array in arrays.items()}
        return batch, table, arrays

    def _explain_failure(self, inputs: Mapping[str, Floats], result: Floats, batch: tuple[int, ...]) -> NoReturn:
        for name, rows in inputs.items():
            check_finite(name, rows.reshape(*batch, -1), LARGEST)
        sizes = np.nan_to_num(np.abs(result), nan=np.inf).reshape(len(result), -1).max(axis=1)
        index = tuple(int(i) for i in np.unravel_index(sizes.argmax(), batch))
        raise diverged(f"The model at index {index}" if batch else "The model", self.fixed_substeps)


def stacked(columns: Sequence[Any], batch: tuple[int, ...]) -> Floats:
    """(*batch, k), from k columns that each broadcast to `batch`."""
    result = np.empty((*batch, len(columns)))
    for index, column in enumerate(columns):
        result[..., index] = column
    return result


def too_stiff(what: str, dt: float) -> SimulationError:
    return SimulationError(
        f"{what} are too stiff to integrate in {MAX_SUBSTEPS:,} substeps of dt={dt:g}, or leave a joint with no "
        "inertia. Shorten dt, lower the damping or effort limits, or give the lightest body more mass or inertia."
    )


def diverged(what: str, fixed_substeps: int | None) -> SimulationError:
    remedy = "Raise substeps or leave it at None" if fixed_substeps else "Shorten dt, add damping or start slower"
    return SimulationError(f"{what} diverged: its state grew past {LARGEST:g}. {remedy}.")


def _frozen(array: Floats, dtype: type = float) -> NDArray[Any]:
    copy: NDArray[Any] = np.array(array, dtype)
    copy.flags.writeable = False
    return copy


def _rebuild(module: str, names: tuple[str, ...], values: Floats, dt: float, substeps: int | None) -> Model:
    equations = load_equations(module)
    if parameter_names(equations) != names:
        raise ValueError(f"{module} has other parameters than when this was pickled: make the env or model anew.")
    return Model(equations, values, dt, substeps)
