"""The standings as Markdown."""

import math
import re
from collections.abc import Mapping

import numpy as np
from tabulate import tabulate

from lagrange_envs.evaluation import intervals
from lagrange_envs.leaderboard.contest import Standings

COLUMNS = {
    "solved": ("solved", ".0%"),
    "cost": ("cost", ",.5g"),
    "return": ("return", ".1f"),
    "settling_time": ("settling time (s)", ".2f"),
    "work": ("work (J)", ",.5g"),
}


def overview(results: Mapping[str, Standings]) -> str:
    """A row for each entrant, and a column for each event: a table of the scenarios, then one of the tasks."""
    first = next(iter(results.values()))
    name, report = next(iter(first.reports.items()))
    parts = [
        f"Each cell has the percentage solved of {len(report.episodes)} episodes from seed "
        f"{report.episodes[0]['seed']:,}. In brackets is the cost over the best known, as a median of the first "
        f"{len(first.gaps[name])}."
    ]
    for kind in ("scenario", "task"):
        if chosen := {title: each for title, each in results.items() if kind in each.event.options}:
            names = dict.fromkeys(name for standings in chosen.values() for name in standings.reports)
            rows = [[as_text(name), *(_cell(standings, name) for standings in chosen.values())] for name in names]
            parts.append(table(rows, [f"{kind}s", *map(as_text, chosen)]))
    return "\n\n".join(parts)


def details(results: Mapping[str, Standings]) -> str:
    """Each event's entrants, the cheapest first."""
    rows = []
    for title, standings in results.items():
        ranked = sorted(standings.reports.items(), key=lambda entry: entry[1].summary["cost"].value or 0.0)
        for place, (name, report) in enumerate(ranked):
            figures = [report.summary[metric].text(form) for metric, (_, form) in COLUMNS.items()]
            gaps = standings.gaps[name]
            gap = intervals.mean(gaps[np.isfinite(gaps)]).text(",.1%")
            rows.append(["" if place else as_text(title), as_text(name), *figures, gap])
    headers = ["event", "entrant", *(title for title, _ in COLUMNS.values()), "above the best known cost"]
    return f"Means with 95% intervals.\n\n{table(rows, headers)}"


def _cell(standings: Standings, name: str) -> str:
    if name not in standings.reports:
        return ""
    ratio = 1 + np.median(np.nan_to_num(standings.gaps[name], nan=np.inf))
    solved = standings.reports[name].summary["solved"].value or 0.0
    return f"{math.floor(100 * solved + 1e-9)} ({ratio:,.{2 if ratio < 10 else 0}f})"


def table(rows: list[list[str]], headers: list[str]) -> str:
    return tabulate(rows, headers, "github", disable_numparse=True)


def as_text(name: str) -> str:
    """Markdown that shows the name as it is. An underscore inside a word is already plain."""
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(name.split()))
