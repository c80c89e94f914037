"""Writes the standings into a Markdown page, with their plots beside it."""

import os
from collections.abc import Mapping
from pathlib import Path

from benchmarks.leaderboard.contest import Standings
from benchmarks.leaderboard.figures import gap_figure, robustness_figure
from benchmarks.leaderboard.tables import nominal_table, robustness_table
from docs.sections import with_section
from lagrange_envs.files import replacing, write_text

SECTION = "leaderboard"


def template(page: Path) -> str:
    """The page's present text, or that of a new page. Only what lies between its two markers is ever replaced."""
    text = page.read_text("utf-8") if page.exists() else f"# Leaderboard\n\n<!-- {SECTION} --><!-- /{SECTION} -->\n"
    return with_section(text, SECTION, "")


def publish(results: Mapping[str, Standings], page: str | os.PathLike[str]) -> str:
    """Returns what it wrote between the markers. Plots go into `images`, next to the page."""
    page = Path(page)
    text, images = template(page), page.parent / "images"
    images.mkdir(parents=True, exist_ok=True)
    with replacing(images / f"{page.stem}_gaps.png") as draft:
        gap_figure(results).savefig(draft)
    parts = [nominal_table(results), f"![Each start's cost above the best known](images/{page.stem}_gaps.png)"]
    if table := robustness_table(results):
        with replacing(images / f"{page.stem}_robustness.png") as draft:
            robustness_figure(results).savefig(draft)
        parts += [f"![Solved rates with 95% intervals as conditions worsen](images/{page.stem}_robustness.png)", table]
    content = "\n\n".join(parts)
    write_text(page, with_section(text, SECTION, content))
    return content
