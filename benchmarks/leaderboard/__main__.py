"""Runs every controller and policy on the same episodes, and writes a page of tables and plots."""

import argparse
from pathlib import Path

from benchmarks.leaderboard import compete, publish
from benchmarks.leaderboard.publish import template
from lagrange_envs.leaderboard.command import add_arguments, keywords_of


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.leaderboard", description=__doc__)
    parser.add_argument(
        "page", type=Path, help="the Markdown file to write or update: docs/leaderboard.md, or a new one"
    )
    add_arguments(parser)
    parser.add_argument("--robustness-episodes", type=int, help="at each level; 0 for none")
    arguments = parser.parse_args(words)
    try:
        template(arguments.page)  # refuse a wrong page before the long run
        results = compete(**keywords_of(arguments), robustness_episodes=arguments.robustness_episodes)
        print(publish(results, arguments.page))
    except (ValueError, OSError, ImportError) as error:
        parser.exit(1, f"error: {error}\n")


if __name__ == "__main__":
    main()
