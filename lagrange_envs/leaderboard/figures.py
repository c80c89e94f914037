"""The standings as a plot."""

from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from lagrange_envs.evaluation.plot import tidy
from lagrange_envs.leaderboard.contest import Standings

COLOURS = ("#7f7f7f", "#8c564b", "#e69f00", "#56b4e9", "#0050a0", "#009e73", "#d5402e", "#b05fb0", "#000000", "#9a9a00")
MARKERS = "vD^soPX*hp<>"


def gap_figure(results: Mapping[str, Standings]) -> Figure:
    """A panel for each event, with a mark for each optimised episode."""
    columns, styles = min(len(results), 3), styles_of(results)
    rows = -(-len(results) // columns)
    figure = Figure((3.7 * columns, 2.1 * rows + 0.4), layout="constrained")
    panels = figure.subplots(rows, columns, sharex=True, squeeze=False).ravel()
    for panel, (task, standings) in zip(panels, results.items(), strict=False):
        names = sorted(standings.gaps, key=lambda name: -standings.gaps[name].mean())
        for place, name in enumerate(names):
            gaps = 100 * standings.gaps[name]
            heights = place + np.linspace(-0.2, 0.2, len(gaps))
            panel.plot(gaps, heights, linestyle="", markersize=4, alpha=0.7, **styles[name])
        panel.set_yticks(range(len(names)), names, parse_math=False)
        panel.set_xscale("symlog", linthresh=1, linscale=0.8)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.set_title(task, fontsize=10, loc="left", parse_math=False)
        tidy(panel, "x")
    panels[0].set_xlim(left=-0.2)
    for panel in panels[len(results) :]:
        panel.set_visible(False)
    figure.supxlabel("cost above the best known (%)", fontsize=10)
    return figure


def styles_of(results: Mapping[str, Standings]) -> dict[str, dict[str, str]]:
    names = dict.fromkeys(name for standings in results.values() for name in standings.reports)
    looks = zip(names, cycle(COLOURS), cycle(MARKERS))
    return {name: {"color": colour, "marker": marker} for name, colour, marker in looks}
