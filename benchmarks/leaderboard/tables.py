"""The standings as Markdown."""

import re
from collections.abc import Mapping

from tabulate import tabulate

from benchmarks.leaderboard.contest import Standings
from lagrange_envs.evaluation import intervals

COLUMNS = {
    "solved": ("solved", ".0%"),
    "cost": ("cost", ",.5g"),
    "return": ("return", ".1f"),
    "settling_time": ("settling time (s)", ".2f"),
}


def nominal_table(results: Mapping[str, Standings]) -> str:
    """Each task's entrants, the cheapest first."""
    rows = []
    for task, standings in results.items():
        ranked = sorted(standings.nominal.items(), key=lambda entry: entry[1].summary["cost"].value or 0.0)
        for place, (name, report) in enumerate(ranked):
            figures = [report.summary[metric].text(form) for metric, (_, form) in COLUMNS.items()]
            gap = intervals.mean(standings.gaps[name]).text(".1%")
            rows.append(["" if place else task, _as_text(name), *figures, gap])
    headers = ["task", "entrant", *(title for title, _ in COLUMNS.values()), "above the best known cost"]
    first = next(iter(results.values()))
    name, report = next(iter(first.nominal.items()))
    return (
        f"Means with 95% intervals over {len(report.episodes)} episodes, from seed {report.episodes[0]['seed']:,}. "
        f"The last column covers the first {len(first.gaps[name])}.\n\n{_table(rows, headers)}"
    )


def robustness_table(results: Mapping[str, Standings]) -> str:
    rows, kinds = [], []
    for task, standings in results.items():
        if standings.robustness:
            kinds, sweeps = list(standings.robustness), standings.robustness.values()
            levels = [" / ".join(f"{level:g}" for level in [*next(iter(sweep.values()))][1:]) for sweep in sweeps]
            rows.append([f"**{task}**, {standings.robustness_episodes} episodes", *(f"**{text}**" for text in levels)])
            for name in standings.nominal:
                rates = [[f"{100 * (rate.value or 0):.0f}" for rate in sweep[name].values()][1:] for sweep in sweeps]
                rows.append([_as_text(name), *map(" / ".join, rates)])
    return _table(rows, ["solved (%)", *kinds]) if rows else ""


def _table(rows: list[list[str]], headers: list[str]) -> str:
    return tabulate(rows, headers, "github", disable_numparse=True)


def _as_text(name: str) -> str:
    """Markdown that shows the name as it is. An underscore inside a word is already plain."""
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(name.split()))
