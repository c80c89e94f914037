"""Tells users which extra brings a missing package."""

import importlib.util


def require(module: str, extra: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise ModuleNotFoundError(
            f'This needs {module}, from the `{extra}` extra: in the project\'s folder, pip install ".[{extra}]"',
            name=module,
        )
