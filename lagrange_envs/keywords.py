"""Keywords as they are typed on a command line."""

import tomllib
from collections.abc import Iterable
from typing import Any


def parse_keywords(assignments: Iterable[str]) -> dict[str, Any]:
    """From `KEY=VALUE` strings with TOML values. Dotted keys nest, and a plain word needs no quotes."""
    lines, keywords = [], {}
    for assignment in assignments:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise ValueError(f"{assignment!r} must have the form KEY=VALUE.")
        is_word = value.isidentifier() and value not in ("true", "false", "inf", "nan")
        lines.append(f'{key} = "{value}"' if is_word else f"{key} = {value}")
        try:
            keywords = tomllib.loads("\n".join(lines))
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"Cannot read {assignment!r} as TOML: {str(error).partition(' (at')[0]}.") from None
    return keywords
