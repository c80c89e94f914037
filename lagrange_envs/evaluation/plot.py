"""States and efforts over time."""

import math

from matplotlib.figure import Figure

from lagrange_envs.evaluation.report import Report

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
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
    for panel in panels[len(report.units) :]:
        panel.set_visible(False)
    figure.supxlabel("time (s)", fontsize=10)
    counts = f"{len(shown)} of {len(report.episodes)} episodes, any unsolved in red"
    figure.suptitle(f"{report.title}\n{counts}", fontsize=11, parse_math=False)
    return figure
