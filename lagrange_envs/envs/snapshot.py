"""A saved moment of an env or batch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from lagrange_envs.compiler.table import Table, rows_of
from lagrange_envs.envs import snapshot_1
from lagrange_envs.episode.options import CHANGEABLE, changed_options
from lagrange_envs.names import Named
from lagrange_envs.physics.equations import source_digest
from lagrange_envs.physics.parameters import default_values
from lagrange_envs.runtime.plant import plant_fields
from lagrange_envs.runtime.simulation import STATE_TABLES, Simulation

FORMAT = 2
FREE_OPTIONS = (*CHANGEABLE, "scenario", "extra_info", "render_mode", "render_size", "threads")


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """Everything that decides the future. It can be pickled, and restored any number of times."""

    configuration: Mapping[str, Any]
    """What the env that restores it must have been built with."""
    changeable: Mapping[str, Any]
    """The options that `set_options` changes."""
    stages: frozenset[str]
    nominal: NDArray[np.float64]
    tables: Mapping[str, NDArray[Any]]
    """The blocks of each of `STATE_TABLES`, whose dtype names their fields, the `queue`, the oldest first, and
    the `earlier_pushes`."""
    shared: frozenset[str]
    """The tables whose one block stands for all envs."""
    source: str
    """The digest of the equations. Others may need other substeps."""
    format: int = FORMAT


def take_snapshot(simulation: Simulation) -> Snapshot:
    if not simulation.started:
        raise ResetNeeded("Call reset before snapshot.")
    tables, queue, start = simulation.tables, simulation.queue, simulation.queue_start
    blocks = {name: tables[name].memory.copy().view(tables[name].blocks.dtype) for name in STATE_TABLES}
    oldest_first = np.concatenate([queue[start:], queue[:start]])
    return Snapshot(
        configuration=_configuration(simulation),
        changeable={name: _thawed(getattr(simulation.options, name)) for name in CHANGEABLE},
        stages=simulation.stages,
        nominal=simulation.nominal.values,
        tables=blocks | {"queue": oldest_first, "earlier_pushes": simulation.earlier_pushes},
        shared=frozenset(name for name in STATE_TABLES if tables[name].shared),
        source=source_digest(simulation.equations),
    )


def restore_snapshot(simulation: Simulation, snapshot: Any) -> None:
    if not isinstance(snapshot, Snapshot):
        raise ValueError(f"restore takes what snapshot() returned, not {type(snapshot).__name__}.")
    if snapshot.format not in (1, FORMAT):
        raise ValueError(f"The snapshot has format {snapshot.format}, and this release reads formats 1 to {FORMAT}.")
    theirs = {"precision": "float64", "history": 1, **snapshot.configuration}
    older = theirs["parameter list"]
    theirs["parameter list"] = (
        *older,
        *(each.name for each in simulation.equations.PARAMETERS[len(older) :] if each.optional),
    )
    for name, value in _configuration(simulation).items():
        if theirs.get(name) != value:
            raise ValueError(
                f"The snapshot is of another configuration: its {name} is "
                f"{theirs.get(name)!r:.200}, not {value!r:.200}."
            )

    if snapshot.format == 1:
        _rebuild(simulation, snapshot, *snapshot_1.contents(snapshot, simulation))
    elif _fits_in_place(simulation, snapshot):  # a planner's usual case
        for name in STATE_TABLES:
            simulation.tables[name].memory[:] = snapshot.tables[name].view(np.uint8)
        simulation.queue[:] = snapshot.tables["queue"]
    else:
        fields = {
            name: _fields(snapshot.tables[name], name in snapshot.shared, simulation.count) for name in STATE_TABLES
        }
        _rebuild(simulation, snapshot, snapshot.stages, fields, snapshot.tables["queue"])
    simulation.queue_start = 0
    simulation.started = simulation.seeded = True


def _fits_in_place(simulation: Simulation, snapshot: Snapshot) -> bool:
    for name in STATE_TABLES:
        table = simulation.tables[name]
        if table.blocks.dtype != snapshot.tables[name].dtype or table.shared != (name in snapshot.shared):
            return False
    same_options = all(getattr(simulation.options, name) == value for name, value in snapshot.changeable.items())
    same_params = snapshot.nominal is simulation.nominal.values or np.array_equal(
        snapshot.nominal, simulation.nominal.values
    )
    same_options &= np.array_equal(snapshot.tables["earlier_pushes"], simulation.earlier_pushes)
    return same_options and same_params and snapshot.stages == simulation.stages and _same_source(simulation, snapshot)


def _same_source(simulation: Simulation, snapshot: Snapshot) -> bool:
    return snapshot.format > 1 and snapshot.source == source_digest(simulation.equations)


def _fields(blocks: NDArray[Any], is_shared: bool, count: int) -> dict[str, NDArray[Any]]:
    names = blocks.dtype.names or ()
    return {name: blocks[name][0, ..., 0] if is_shared else rows_of(blocks[name], count) for name in names}


def _rebuild(
    simulation: Simulation,
    snapshot: Snapshot,
    stages: frozenset[str],
    fields: Mapping[str, Mapping[str, NDArray[Any]]],
    queue: NDArray[Any],
) -> None:
    fields = {**fields, "plant": {**fields["plant"], "params": _completed(simulation, fields["plant"]["params"])}}
    tables = {}
    for name, values in fields.items():
        layout = simulation.tables[name].layout
        for field in layout.fields:
            if field.name not in values or values[field.name].shape not in (
                field.shape,
                (simulation.count, *field.shape),
            ):
                raise ValueError(f"The snapshot is of another configuration: its {field.name} does not fit this task.")
        tables[name] = Table(layout, simulation.count, values)
    nominal = simulation.model_with(_completed(simulation, snapshot.nominal), None)
    if not _same_source(simulation, snapshot):
        plant = simulation.model_with(fields["plant"]["params"].astype(float), None)
        tables["plant"] = Table(tables["plant"].layout, simulation.count, plant_fields(plant))
    simulation.options = changed_options(simulation.system, simulation.options, {"start": {}, **snapshot.changeable})
    simulation.nominal, simulation.stages, simulation.queue[:] = nominal, stages, queue
    simulation.earlier_pushes = snapshot.tables.get("earlier_pushes", np.zeros(0))
    simulation.tables |= tables
    simulation.connect()


def _completed(simulation: Simulation, values: NDArray[Any]) -> NDArray[Any]:
    """With the defaults of the optional parameters that the system has gained since, which come last."""
    further = default_values(simulation.equations)[values.shape[-1] :]
    return np.concatenate([values, np.broadcast_to(further, (*values.shape[:-1], len(further)))], axis=-1)


def _configuration(simulation: Simulation) -> dict[str, Any]:
    system = simulation.system
    fixed = {
        name: "a function" if callable(value) else _thawed(value)
        for name, value in vars(simulation.options).items()
        if name not in FREE_OPTIONS
    }
    identity = {"system": system.name, "parameter list": system.equations.Params._fields}
    return identity | {"num_envs": simulation.count if simulation.batched else None} | fixed


def _thawed(option: Any) -> Any:
    """In Python's own types, so that a pickle of it needs no others."""
    if isinstance(option, dict):
        return {name: _thawed(value) for name, value in option.items()}
    return str(option) if isinstance(option, Named) else option
