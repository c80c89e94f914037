"""The one way in which this package writes a file."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Gives a place to write a file or a new folder, which moves to `path` only if the `with` body succeeds.

    So `path` is always the old one or the new one, whole. The place has the same name, for writers that go by
    the suffix.
    """
    path = Path(path)
    if path.exists() and not path.is_file() and not path.is_dir():  # a pipe or a device holds nothing to lose
        yield path
        return
    target = path.resolve()  # a link stays a link
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if draft.is_file():
            with open(draft, "rb+") as file:
                os.fsync(file.fileno())
        if target.is_file():
            shutil.copymode(target, draft)
        draft.replace(target)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


def check_writable(path: Path) -> None:
    """For use before long work whose result goes there."""
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: it must name a file in a folder that exists.")
