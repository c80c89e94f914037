"""The types of a graph's nodes."""

from enum import IntEnum


class Kind(IntEnum):
    """Where kinds meet, the lower is promoted to the higher."""

    BOOLEAN = 0
    INTEGER = 1
    """64 bits, with arithmetic that wraps."""
    BITS = 2
    """An integer as wide as a real. Only back ends make these."""
    REAL = 3
