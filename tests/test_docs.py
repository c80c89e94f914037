"""The manual's code runs, its links lead somewhere, and its generated parts are current."""

import re
from pathlib import Path

import pytest

from docs.build import PAGES, reference
from docs.sections import with_section

ROOT = Path(__file__).parents[1]
TEXTS = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}


@pytest.mark.parametrize("page", [path for path, text in TEXTS.items() if "```python" in text], ids=lambda p: p.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    names = {"__name__": "manual"}
    for block in re.findall(r"```python\n(.*?)```", TEXTS[page], re.DOTALL):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", TEXTS, ids=lambda path: path.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)[^)]*\)", TEXTS[page])
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("id", PAGES)
def test_references_are_current(id):
    text = TEXTS[ROOT / "docs" / f"{PAGES[id]}.md"]
    assert text == with_section(text, "reference", reference(id)), "run python -m docs.build"
