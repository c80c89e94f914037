"""`identify`, and what it returns."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lagrange_envs.errors import check_choice
from lagrange_envs.files import buffered
from lagrange_envs.identification.record import read_record
from lagrange_envs.identification.search import search
from lagrange_envs.identification.uncertainty import standard_errors, undetermined
from lagrange_envs.runtime.model import Floats, Model

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Fit:
    """Fitted parameters, in SI units, and how the model with them follows the recordings."""

    params: dict[str, float]
    standard_errors: dict[str, float]
    model: Model
    """The guess, with `params` in place."""
    rms: Floats
    """(n,): of simulated less measured positions, in m or rad."""
    horizon: float
    """The mean length of a segment, in s: how long the simulation behind `rms` runs from one fitted state."""
    measured: list[Floats] = field(repr=False)
    """(T + 1, n) for each recording, with angles unwrapped."""
    simulated: list[Floats] = field(repr=False)
    """Likewise."""

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Each joint's measured and simulated positions, and their difference. Saved to `path` if that is given."""
        from lagrange_envs.identification.plot import fit_figure

        figure = fit_figure(self.model, self.measured, self.simulated, self.params, self.standard_errors)
        if path is not None:
            with buffered(path) as file:
                figure.savefig(file, format=Path(path).suffix[1:] or None)
        return figure


def identify(model: Model, positions: Any, efforts: Any = None, *, fit: Iterable[str]) -> Fit:
    """The values of the parameters named in `fit` with which the model best reproduces measured positions.

    `model` gives the first guess, the other parameters and the sampling period `dt`. `positions` is (T + 1, n), in m
    or rad, wrapped or not. `efforts` is (T, m), each held until the next sample, or None for none. For several
    recordings, each is a list. Raises ValueError for parameters that the data cannot tell apart.
    """
    names = _checked_names(model, fit)
    record = read_record(model, positions, efforts, len(names))
    spreads = record.spreads[: model.sizes[0]]
    if spreads.max() < 1e-12:
        raise undetermined(names, "nothing moves")
    shooting, shot = search(model, record, [list(model.params).index(name) for name in names])
    errors = shot.errors * shooting.noise
    rms = np.sqrt(np.mean(errors**2, axis=0))
    if (rms >= 0.9 * spreads).all():
        raise undetermined(names, "the model finds no motion in the positions that stands out from their noise")
    return Fit(
        {name: shot.model.params[name] for name in names},
        dict(zip(names, standard_errors(shooting, shot, names).tolist(), strict=True)),
        shot.model,
        rms,
        float(shot.segments.lengths.mean() - 1) * model.dt,
        record.split(record.positions),
        record.split(record.positions + errors),
    )


def _checked_names(model: Model, fit: Any) -> list[str]:
    if not isinstance(model, Model):
        raise ValueError(f"model must be a Model, from make_model or env.unwrapped.model; not {model!r:.60}.")
    if model.values.ndim > 1:
        raise ValueError("model must have one set of parameters, not one for each env.")
    if isinstance(fit, str) or not isinstance(fit, Iterable) or not (given := list(fit)):
        raise ValueError(f"fit must be a list of one or more parameters' names, not {fit!r}.")
    names = [str(check_choice("parameter", name, model.params)) for name in given]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"fit names {', '.join(sorted(repeated))} more than once.")
    return names
