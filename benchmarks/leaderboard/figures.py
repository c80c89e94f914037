"""The standings as plots."""

from collections.abc import Mapping
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from benchmarks.leaderboard.contest import Standings

COLOURS = ("#7f7f7f", "#8c564b", "#e69f00", "#56b4e9", "#0050a0", "#009e73", "#d5402e", "#b05fb0", "#000000", "#9a9a00")
MARKERS = "vD^soPX*hp<>"


def robustness_figure(results: Mapping[str, Standings]) -> Figure:
    """A row for each task and a column for each kind of difficulty."""
    swept, styles = {task: each for task, each in results.items() if each.robustness}, _styles(results)
    figure = Figure((11, 2.3 * len(swept) + 0.6), layout="constrained")
    rows = figure.subplots(len(swept), len(next(iter(swept.values())).robustness), sharey=True, squeeze=False)
    lines = {}
    for panels, (task, standings) in zip(rows, swept.items(), strict=True):
        panels[0].set_ylabel(f"{task}\nsolved, of {standings.robustness_episodes}")
        for panel, (kind, sweep) in zip(panels, standings.robustness.items(), strict=True):
            for place, (name, rates) in enumerate(sweep.items()):
                value, low, high = np.array(list(rates.values()), float).T
                x = np.arange(len(rates)) + 0.07 * (place - (len(sweep) - 1) / 2)  # apart, as many rates tie
                panel.vlines(x, low, high, styles[name]["color"], linewidth=0.8, alpha=0.4)
                (lines[name],) = panel.plot(x, value, linewidth=1.2, markersize=4, **styles[name])
            panel.set_xticks(range(len(rates)), [f"{level:g}" for level in rates])
            panel.set(xlabel=kind, ylim=(-0.05, 1.05))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            _tidy(panel, "y")
    names = [name for name in styles if name in lines]
    legend = figure.legend([lines[name] for name in names], [" "] * len(names), loc="outside upper center", ncols=8)
    legend.set_frame_on(False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
    return figure


def gap_figure(results: Mapping[str, Standings]) -> Figure:
    """A panel for each task, with a mark for each start."""
    columns, styles = min(len(results), 3), _styles(results)
    rows = -(-len(results) // columns)
    figure = Figure((3.7 * columns, 2.1 * rows + 0.4), layout="constrained")
    # Filled down the columns, which keeps each system's tasks together.
    panels = figure.subplots(rows, columns, sharex=True, squeeze=False).T.ravel()
    for panel, (task, standings) in zip(panels, results.items(), strict=False):
        names = sorted(standings.gaps, key=lambda name: -standings.gaps[name].mean())
        for place, name in enumerate(names):
            gaps = 100 * standings.gaps[name]
            heights = place + np.linspace(-0.2, 0.2, len(gaps))
            panel.plot(gaps, heights, linestyle="", markersize=4, alpha=0.7, **styles[name])
        panel.set_yticks(range(len(names)), names, parse_math=False)
        panel.set_xscale("symlog", linthresh=1, linscale=0.8)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.set_title(task, fontsize=10, loc="left")
        _tidy(panel, "x")
    panels[0].set_xlim(left=-0.2)
    for panel in panels[len(results) :]:
        panel.set_visible(False)
    figure.supxlabel("cost above the best known (%)", fontsize=10)
    return figure


def _styles(results: Mapping[str, Standings]) -> dict[str, dict[str, str]]:
    names = dict.fromkeys(name for standings in results.values() for name in standings.nominal)
    looks = zip(names, cycle(COLOURS), cycle(MARKERS))
    return {name: {"color": colour, "marker": marker} for name, colour, marker in looks}


def _tidy(panel: Any, grid: str) -> None:
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(axis=grid, alpha=0.25)
