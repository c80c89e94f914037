"""`lagrange-envs leaderboard`."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lagrange_envs.files import check_writable, write_text
from lagrange_envs.names import resolve
from lagrange_envs.terminal import show

PAGE, REPORTS = "leaderboard.md", "reports"
MARK = "<!-- Written by lagrange-envs leaderboard, which replaces it and its reports. -->"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--entrant", action="append", default=[], metavar="MODULE:OBJECT", help="your factory or SB3 model; repeatable")
    add("--tasks", nargs="+", metavar="NAME", help='cart, arm, excavator, mini or an id; or one event, as "arm avoid"')
    add("--shipped", nargs="*", metavar="NAME", help="the shipped entrants to include; default all")
    add("--episodes", type=int, help="default 100")
    add("--optimised", type=int, help="how many of them get a best known cost; default 16")
    add("--jobs", type=int, help="worker processes; -1 for one on each core")


def keywords_of(arguments: argparse.Namespace) -> dict[str, Any]:
    """For `compete`. An entrant goes by its object's name, unless another has that too."""
    short = {text: text.rpartition(":")[2] for text in arguments.entrant}
    counts = Counter(short.values())
    entrants = {name if counts[name] == 1 else text: resolve("entrant", text) for text, name in short.items()}
    given = {name: getattr(arguments, name) for name in ("tasks", "shipped", "episodes", "optimised", "jobs")}
    return {"entrants": entrants} | {name: value for name, value in given.items() if value is not None}


def run(arguments: argparse.Namespace) -> None:
    from lagrange_envs.evaluation.plot import saved
    from lagrange_envs.leaderboard.contest import compete
    from lagrange_envs.leaderboard.figures import gap_figure
    from lagrange_envs.leaderboard.tables import details, overview

    folder = arguments.out
    _check_folder(folder)
    results = compete(**keywords_of(arguments))
    folder.mkdir(parents=True, exist_ok=True)
    parts = [MARK, "# Leaderboard", overview(results), "![Costs above the best known](gaps.png)", details(results)]
    write_text(folder / PAGE, "\n\n".join(parts) + "\n")
    for earlier in folder.glob(f"{REPORTS}/*/*.json"):  # they would pass for part of this leaderboard
        earlier.unlink()
    for title, standings in results.items():
        (reports := folder / REPORTS / _file_name(title)).mkdir(parents=True, exist_ok=True)
        for name, report in standings.reports.items():
            report.save(reports / f"{_file_name(name)}.json")
    saved(gap_figure(results), folder / "gaps.png")
    show(f"{overview(results)}\n\nWrote {folder / PAGE}, with each report beside it.")


def _check_folder(folder: Path) -> None:
    """Before the long run."""
    page = folder / PAGE
    if folder.is_dir() and any(folder.iterdir()) and not (page.is_file() and MARK.encode() in page.read_bytes()):
        raise ValueError(f"{folder} holds other files than a leaderboard: choose a new or an empty folder.")
    first_new = next((path for path in reversed([page, *page.parents]) if not path.exists()), page)
    check_writable(first_new)


def _file_name(name: str) -> str:
    return quote(name.replace(" ", "-"), safe="")
