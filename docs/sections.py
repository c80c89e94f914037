"""Rewrites the generated part of a page."""

from pathlib import Path

from lagrange_envs.files import write_text


def with_section(page: str, name: str, text: str) -> str:
    """`page` with `text` between `<!-- name -->` and `<!-- /name -->`."""
    before, opening, rest = page.partition(f"<!-- {name} -->")
    _, closing, after = rest.partition(f"<!-- /{name} -->")
    if not closing:
        raise ValueError(f"The page has no place for the {name}, between <!-- {name} --> and <!-- /{name} -->.")
    return f"{before}{opening}\n\n{text}\n\n{closing}{after}"


def replace_section(path: Path, name: str, text: str) -> None:
    write_text(path, with_section(path.read_text("utf-8"), name, text))
