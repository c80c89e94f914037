"""Keywords as they are typed on a command line."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

RIVALS = ({"log_uniform", "normal", "choice"}, {"rate", "at"})


def parse_keywords(assignments: Iterable[str]) -> dict[str, Any]:
    """From `KEY=VALUE` strings with TOML values. Dotted keys nest, and a word or a path needs no quotes."""
    lines, keywords = [], {}
    for assignment in assignments:
        key, _, value = (part.strip() for part in assignment.partition("="))
        if not value:
            raise ValueError(f"{assignment!r} must have the form KEY=VALUE.")
        if _is_bare_text(value):
            value = json.dumps(value, ensure_ascii=False)
        lines.append(f"{key} = {value}")
        try:
            keywords = tomllib.loads("\n".join(lines))
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"Cannot read {assignment!r} as TOML: {str(error).partition(' (at')[0]}.") from None
    return keywords


def merged(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A table among `changes` changes only the keys that it names, and an empty one clears them all.

    A key also takes the place of any that it cannot stand beside, such as another kind of draw.
    """
    displaced = [name for rivals in RIVALS if rivals & changes.keys() for name in rivals - changes.keys()]
    result = {name: value for name, value in table.items() if name not in displaced}
    for name, value in changes.items():
        if isinstance(value, Mapping) and value and isinstance(table.get(name), Mapping):
            value = merged(table[name], value)
        result[name] = value
    return result


def _is_bare_text(value: str) -> bool:
    """Whatever is no number or flag, and does not open as a list, a table or a quoted string."""
    if value.startswith(("[", "{", '"', "'")):
        return False
    try:
        return "#" in value or not isinstance(tomllib.loads(f"value = {value}")["value"], int | float)
    except tomllib.TOMLDecodeError:
        return True
