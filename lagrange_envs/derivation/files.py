"""From a description's file to the equations file beside it."""

import runpy
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import cache_from_source
from pathlib import Path
from traceback import extract_tb

from lagrange_envs.derivation.emit import BANNER, emit
from lagrange_envs.derivation.lagrange import Derivation
from lagrange_envs.derivation.mechanism import Mechanism
from lagrange_envs.files import write_text


def generated_path(description: Path) -> Path:
    """`equations.py` for `description.py`, and `NAME_equations.py` for any other `NAME.py`."""
    return description.with_name(f"{description.stem}_equations.py".removeprefix("description_"))


def generated_source(description: Path) -> str:
    """Runs the file, which must leave a `Mechanism` named `mechanism`, and derives its equations."""
    try:
        with _importing_from(description.resolve().parent):
            mechanism = runpy.run_path(str(description)).get("mechanism")
    except OSError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == str(description)]
        place = f"{description}, line {lines[-1]}" if lines else description
        raise ValueError(f"{place}: {type(error).__name__}: {error}") from error
    if not isinstance(mechanism, Mechanism):
        raise ValueError(f"{description} must define `mechanism = Mechanism()`.")
    return emit(Derivation(mechanism), description.name)


@contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """Lets a description import the files beside it, and forgets them, so that the next derivation sees any edit."""
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in set(sys.modules) - known:
            if getattr(sys.modules[name], "__file__", None) == str(folder / f"{name}.py"):
                del sys.modules[name]


def derive(description: Path | str) -> Path:
    """Write the equations beside their description, and return where."""
    description = Path(description)
    if not description.stem.isidentifier():
        raise ValueError(f"Rename {description.name}: Python can import only names of letters, digits and _.")
    target = generated_path(description)
    if target.exists() and not target.read_text(encoding="utf-8-sig").startswith(BANNER):
        raise ValueError(f"{target} is not a generated file, so it will not be overwritten. Move or rename it.")
    write_text(target, generated_source(description))
    # Python trusts bytecode whose source has the same size and second of writing.
    Path(cache_from_source(str(target))).unlink(missing_ok=True)
    return target
