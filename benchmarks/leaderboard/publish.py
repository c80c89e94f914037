"""Writes the standings into a Markdown page, with their plots beside it."""

import os
from pathlib import Path

from benchmarks.leaderboard.robustness import robustness_figure, robustness_table
from benchmarks.leaderboard.sweeps import Results
from docs.sections import with_section
from lagrange_envs.evaluation.plot import saved
from lagrange_envs.files import write_text
from lagrange_envs.leaderboard.figures import gap_figure
from lagrange_envs.leaderboard.tables import details, overview

SECTION = "leaderboard"


def template(page: Path) -> str:
    """The page's present text, or that of a new page. Only what lies between its two markers is ever replaced."""
    text = page.read_text("utf-8") if page.exists() else f"# Leaderboard\n\n<!-- {SECTION} --><!-- /{SECTION} -->\n"
    return with_section(text, SECTION, "")


def publish(results: Results, page: str | os.PathLike[str]) -> str:
    """Returns what it wrote between the markers. Plots go into `images`, next to the page."""
    page = Path(page)
    text, images = template(page), page.parent / "images"
    images.mkdir(parents=True, exist_ok=True)
    saved(gap_figure(results.standings), images / f"{page.stem}_gaps.png")
    parts = [overview(results.standings), f"![Each episode's cost above the best known](images/{page.stem}_gaps.png)"]
    parts.append(details(results.standings))
    if results.sweeps:
        saved(robustness_figure(results), images / f"{page.stem}_robustness.png")
        parts.append(f"![Solved rates with 95% intervals as conditions worsen](images/{page.stem}_robustness.png)")
        parts.append(robustness_table(results))
    content = "\n\n".join(parts)
    write_text(page, with_section(text, SECTION, content))
    return content
