"""Users' objects, named as "module:object"."""

import pkgutil
from typing import Any


class Named(str):
    """An object's name. In JSON it is that text; in a copy or a pickle it carries the object, so any object will do."""

    value: Any

    @classmethod
    def of(cls, value: Any) -> "Named":
        name = cls(f"{value.__module__}:{value.__qualname__}")
        name.value = value
        return name


def resolve(what: str, name: str) -> Any:
    """Imports the module."""
    if isinstance(name, Named):
        return name.value
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"Cannot find the {what} {name!r}, which should be 'module:name': {error}.") from None
