"""The sweeps as a plot and as a table."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from benchmarks.leaderboard.sweeps import Results
from lagrange_envs.evaluation.plot import tidy
from lagrange_envs.leaderboard.figures import styles_of
from lagrange_envs.leaderboard.tables import as_text, table


def robustness_figure(results: Results) -> Figure:
    """A row for each task and a column for each kind of difficulty."""
    swept, styles = results.sweeps, styles_of(results.standings)
    figure = Figure((11, 2.3 * len(swept) + 0.6), layout="constrained")
    rows = figure.subplots(len(swept), len(next(iter(swept.values())).rates), sharey=True, squeeze=False)
    lines = {}
    for panels, (task, each) in zip(rows, swept.items(), strict=True):
        panels[0].set_ylabel(f"{task}\nsolved, of {each.episodes}")
        for panel, (kind, sweep) in zip(panels, each.rates.items(), strict=True):
            for place, (name, rates) in enumerate(sweep.items()):
                value, low, high = np.array(list(rates.values()), float).T
                x = np.arange(len(rates)) + 0.07 * (place - (len(sweep) - 1) / 2)  # apart, as many rates tie
                panel.vlines(x, low, high, styles[name]["color"], linewidth=0.8, alpha=0.4)
                (lines[name],) = panel.plot(x, value, linewidth=1.2, markersize=4, **styles[name])
            panel.set_xticks(range(len(rates)), [f"{level:g}" for level in rates])
            panel.set(xlabel=kind, ylim=(-0.05, 1.05))
            panel.yaxis.set_major_formatter(PercentFormatter(1))
            tidy(panel, "y")
    names = [name for name in styles if name in lines]
    legend = figure.legend([lines[name] for name in names], [" "] * len(names), loc="outside upper center", ncols=8)
    legend.set_frame_on(False)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, parse_math=False)
    return figure


def robustness_table(results: Results) -> str:
    rows = []
    for task, (episodes, kinds) in results.sweeps.items():
        levels = [" / ".join(f"{level:g}" for level in [*next(iter(sweep.values()))][1:]) for sweep in kinds.values()]
        rows.append([f"**{task}**, {episodes} episodes", *(f"**{text}**" for text in levels)])
        for name in results.standings[task].reports:
            rates = [
                [f"{100 * (rate.value or 0):.0f}" for rate in sweep[name].values()][1:] for sweep in kinds.values()
            ]
            rows.append([as_text(name), *map(" / ".join, rates)])
    return table(rows, ["solved (%)", *kinds])
