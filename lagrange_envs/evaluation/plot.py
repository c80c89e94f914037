"""States and efforts over time, and two reports side by side."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from lagrange_envs.evaluation.intervals import Estimate
from lagrange_envs.evaluation.report import Report
from lagrange_envs.files import buffered

MOST_EPISODES = 20
COLOURS = {True: "#2a6fb5", False: "#d1402f"}


def trajectory_figure(report: Report) -> Figure:
    """A column for each joint, with rows for positions, rates and efforts. Unsolved episodes come first, in red."""
    if not report.trajectories:
        raise ValueError("This report has no trajectories to plot: evaluate with trajectories=True.")
    pairs = zip(report.episodes, report.trajectories, strict=True)
    shown = sorted(pairs, key=lambda pair: pair[0]["solved"])[:MOST_EPISODES]
    size = report.trajectories[0].states.shape[1]
    rows = math.ceil(len(report.units) / (size // 2))
    figure = Figure((1.7 * size + 1, 2 * rows), layout="constrained")
    panels = figure.subplots(rows, size // 2, sharex=True, squeeze=False).ravel()
    for column, (panel, (name, unit)) in enumerate(zip(panels, report.units.items(), strict=False)):
        for episode, (times, states, efforts, *_) in reversed(shown):
            line = (times, states[:, column]) if column < size else (times[:-1], efforts[:, column - size])
            panel.plot(*line, color=COLOURS[episode["solved"]], linewidth=0.8, alpha=0.7)
        panel.set_title(f"{name} ({unit})", fontsize=10, loc="left")
        tidy(panel)
    for panel in panels[len(report.units) :]:
        panel.set_visible(False)
    figure.supxlabel("time (s)", fontsize=10)
    counts = f"{len(shown)} of {len(report.episodes)} episodes, any unsolved in red"
    figure.suptitle(f"{report.title}\n{counts}", fontsize=11, parse_math=False)
    return figure


def paired_figure(title: str, names: tuple[str, str], metric: str, pairs: Any, solved: Any, mean: Estimate) -> Figure:
    """From `pairs` (episodes, 2): each against the other, and the differences in order. `solved` says if both were."""
    figure = Figure((9, 4.2), layout="constrained")
    scatter, ranked = figure.subplots(1, 2)
    colours, differences = np.array([COLOURS[flag] for flag in solved]), pairs[:, 0] - pairs[:, 1]
    scatter.scatter(pairs[:, 1], pairs[:, 0], 14, colours, alpha=0.7, linewidths=0)
    scatter.plot(*[[pairs.min(), pairs.max()]] * 2, color="grey", linewidth=0.8)
    if 0 < 10 * pairs.min() < pairs.max():
        scatter.set(xscale="log", yscale="log")
    scatter.set_xlabel(f"{metric} of {names[1]}", parse_math=False)
    scatter.set_ylabel(f"{metric} of {names[0]}", parse_math=False)

    order = np.argsort(differences)
    ranked.axhline(0, color="grey", linewidth=0.8)
    ranked.scatter(np.arange(1, len(order) + 1), differences[order], 14, colours[order], alpha=0.7, linewidths=0)
    ranked.axhline(mean.value, color="black", linewidth=1, label=f"mean {mean.text()}")
    if mean.low is not None:
        ranked.axhspan(mean.low, mean.high, color="black", alpha=0.12, linewidth=0)
    ranked.legend(frameon=False)
    ranked.set_xlabel("episodes, in order of their difference")
    ranked.set_ylabel(f"{names[0]} − {names[1]}", parse_math=False)
    tidy(scatter)
    tidy(ranked)
    figure.suptitle(f"{title}\nepisodes that either left unsolved in red", fontsize=11, parse_math=False)
    return figure


def tidy(panel: Any, grid: str = "both") -> None:
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(axis=grid, alpha=0.25)


def saved(figure: Figure, path: str | os.PathLike[str] | None) -> Figure:
    """The figure, after writing it to `path` if there is one: as a PNG unless the suffix says otherwise."""
    if path is not None:
        target = Path(path if Path(path).suffix else f"{path}.png")
        with buffered(target) as file:
            figure.savefig(file, format=target.suffix[1:])
    return figure
