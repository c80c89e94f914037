"""Options as plain data: unchangeable inside an env, and fit for JSON outside it."""

from collections.abc import Mapping, Sequence, Set
from enum import Enum
from typing import Any, NoReturn

import numpy as np

from lagrange_envs.names import Named


class FrozenDict(dict[str, Any]):
    """A dict that refuses changes, which the env would never see. Unlike a mapping proxy, it pickles."""

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("This dict is read-only: call env.set_options, or make another env.")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


def as_plain(value: Any) -> Any:
    """With any mapping as a dict, any sequence as a list, NumPy's numbers and enums as Python's, a class by name."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, type):
        return Named.of(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Mapping):
        return {as_plain(key): as_plain(entry) for key, entry in value.items()}
    if isinstance(value, Set):
        return sorted(value, key=str)
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [as_plain(entry) for entry in value]
    return value
