"""Runs every controller and policy on the same episodes, and writes a page of tables and plots."""

import argparse
import pkgutil
from pathlib import Path

from benchmarks.leaderboard import compete, publish
from benchmarks.leaderboard.conditions import TASKS
from benchmarks.leaderboard.contest import SHIPPED
from benchmarks.leaderboard.publish import template


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.leaderboard", description=__doc__)
    add = parser.add_argument
    add("page", type=Path, help="the Markdown file to write or update: docs/controllers.md, or a new one")
    add("--entrant", action="append", default=[], metavar="MODULE:OBJECT", help="your factory or SB3 model")
    add("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    add("--shipped", nargs="*", choices=SHIPPED, default=list(SHIPPED), help="the shipped entrants to include")
    add("--episodes", type=int, default=100)
    add("--optimised", type=int, default=16, help="how many starts get a best known cost")
    add("--robustness-episodes", type=int, help="at each level; 0 for none")
    add("--jobs", type=int, help="worker processes")
    settings = vars(parser.parse_args(words))
    page = settings.pop("page")
    try:
        template(page)  # refuse a wrong page before the long run
        entrants = {name.rpartition(":")[2]: pkgutil.resolve_name(name) for name in settings.pop("entrant")}
        print(publish(compete(entrants, **settings), page))
    except (ValueError, OSError, ImportError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
