"""Writes the standings into a Markdown page, with their plots beside it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from benchmarks.leaderboard.contest import Standings
from benchmarks.leaderboard.figures import gap_figure, robustness_figure
from benchmarks.leaderboard.tables import nominal_table, robustness_table

BEGIN, END = "<!-- leaderboard: begin -->", "<!-- leaderboard: end -->"


def template(page: Path) -> str:
    """The page's present text, or that of a new page. Only what lies between its two markers is ever replaced."""
    text = page.read_text("utf-8") if page.exists() else f"# Leaderboard\n\n{BEGIN}\n{END}\n"
    if not 0 <= text.find(BEGIN) < text.find(END):
        raise ValueError(f"{page} exists, but has no place for the leaderboard between {BEGIN} and {END}.")
    return text


def publish(results: Mapping[str, Standings], page: str | os.PathLike[str]) -> str:
    """Returns what it wrote between the markers. Plots go into `images`, next to the page."""
    page = Path(page)
    text, images = template(page), page.parent / "images"
    images.mkdir(parents=True, exist_ok=True)
    gap_figure(results).savefig(images / f"{page.stem}_gaps.png")
    parts = [nominal_table(results), f"![Each start's cost above the best known](images/{page.stem}_gaps.png)"]
    if table := robustness_table(results):
        robustness_figure(results).savefig(images / f"{page.stem}_robustness.png")
        parts += [f"![Solved rates with 95% intervals as conditions worsen](images/{page.stem}_robustness.png)", table]
    content = "\n\n".join(parts)
    page.write_text(re.sub(f"(?s){BEGIN}.*{END}", lambda _: f"{BEGIN}\n\n{content}\n\n{END}", text), "utf-8")
    return content
