"""Measured and simulated positions over time."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from lagrange_envs.runtime.model import Floats, Model

MEASURED, SIMULATED, DIFFERENCE = "#b4b4b4", "#2a6fb5", "#d1402f"


def fit_figure(
    model: Model,
    measured: Sequence[Floats],
    simulated: Sequence[Floats],
    params: Mapping[str, float],
    standard_errors: Mapping[str, float],
) -> Figure:
    """Two rows for each joint. Recordings follow one another, with a line between them."""
    joints, units = model.equations.JOINTS, {each.name: each.unit for each in model.equations.PARAMETERS}
    figure = Figure((10, 2.8 * len(joints) + 0.2 * len(params) + 0.6), layout="constrained")
    panels = figure.subplots(2 * len(joints), sharex=True, height_ratios=[2, 1] * len(joints))
    for index, (joint, above, below) in enumerate(zip(joints, panels[::2], panels[1::2], strict=True)):
        first = 0
        for seen, made in zip(measured, simulated, strict=True):
            times = model.dt * (first + np.arange(len(seen)))
            above.plot(times, seen[:, index], color=MEASURED, linewidth=2.5)
            above.plot(times, made[:, index], color=SIMULATED, linewidth=0.8)
            below.plot(times, made[:, index] - seen[:, index], color=DIFFERENCE, linewidth=0.6)
            if first:
                above.axvline(times[0], color="black", linewidth=0.5)
            first += len(seen)
        unit = "m" if joint.slides else "rad"
        above.set_title(f"{joint.coordinate} ({unit})", fontsize=10, loc="left")
        below.set_title(f"simulated − measured ({unit})", fontsize=9, loc="left")
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    panels[-1].set_xlabel("time (s)")
    figure.legend(panels[0].lines[:2], ["measured", "simulated"], loc="upper right", frameon=False)
    lines = [f"{name} = {value:.6g} ± {standard_errors[name]:.2g} {units[name]}" for name, value in params.items()]
    figure.suptitle("\n".join(lines), fontsize=10, parse_math=False)
    return figure
