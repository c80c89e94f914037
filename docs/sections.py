"""Rewrites the generated part of a page."""

from pathlib import Path


def with_section(page: str, name: str, text: str) -> str:
    """`page` with `text` between `<!-- name -->` and `<!-- /name -->`."""
    before, rest = page.split(opening := f"<!-- {name} -->")
    _, after = rest.split(closing := f"<!-- /{name} -->")
    return f"{before}{opening}\n{text}\n{closing}{after}"


def replace_section(path: Path, name: str, text: str) -> None:
    path.write_text(with_section(path.read_text("utf-8"), name, text), "utf-8")
