"""The one way in which this package writes a file."""

import errno
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

UNFINISHED = ".unfinished-"
"""How the name of a draft's folder begins. Only a killed process leaves one behind."""


@contextmanager
def replacing(path: str | os.PathLike[str], exclusive: bool = False) -> Iterator[Path]:
    """Gives a place to write a file or a new folder, which moves to `path` only if the `with` body succeeds.

    So `path` is always the old one or the new one, whole. The place has the same name, for writers that go by
    the suffix. With `exclusive`, a file that is already there raises FileExistsError.
    """
    path = Path(path)
    if path.exists() and not path.is_file() and not path.is_dir():  # a pipe or a device holds nothing to lose
        yield path
        return
    target = path.resolve()  # a link stays a link
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: its folder does not exist.")
    if target.exists() and not os.access(target, os.W_OK):  # moving the draft would get round its protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    try:
        with tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=target.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            for written in filter(Path.is_file, Path(folder).rglob("*")):
                with open(written, "rb+") as file:
                    os.fsync(file.fileno())
            if exclusive:
                target.touch(exist_ok=False)
            if target.is_file():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        if error.errno and (error.filename is None or UNFINISHED in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from None  # the name that the user knows
        raise


def write_text(path: str | os.PathLike[str], text: str, exclusive: bool = False) -> None:
    with replacing(path, exclusive) as draft:
        draft.write_text(text, "utf-8")


@contextmanager
def buffered(path: str | os.PathLike[str]) -> Iterator[io.BytesIO]:
    """As `replacing`, but gives a file in memory, for writers that mishandle a full disk.

    Pillow's JPEG writer takes a short write for a whole one, and matplotlib's PDF writer fails again as it tidies up.
    """
    content = io.BytesIO()
    content.name = os.fspath(path)
    yield content
    with replacing(path) as draft:
        draft.write_bytes(content.getvalue())


def check_writable(path: Path) -> None:
    """For use before long work whose result goes there."""
    if path.is_dir() or not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: it must name a file in a folder that exists.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise ValueError(f"Cannot write {path}: permission denied.")
