"""What a scene is made of. Lengths are in metres, and a point is the complex number x + yj.

Complex points keep plane geometry short: `pivot + rect(length, angle)` ends a link, and multiplying
by 1j turns a quarter turn anticlockwise. Shapes are hashable, so equal backdrops are drawn only once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from lagrange_envs.rendering.palette import Colour

Bounds = tuple[float, float, float, float]
"""(xmin, xmax, ymin, ymax) in metres."""


class Disc(NamedTuple):
    """A circle; a ring when it has no `fill`."""

    centre: complex
    radius: float
    fill: Colour | None
    edge: Colour | None = None


class Bar(NamedTuple):
    """A straight stroke with square ends, never drawn thinner than a pixel."""

    start: complex
    end: complex
    width: float
    fill: Colour
    edge: Colour | None = None


class Polygon(NamedTuple):
    """A rigid outline in its own frame, turned by `angle` (radians) and moved to `origin`."""

    points: tuple[complex, ...]
    fill: Colour
    edge: Colour | None = None
    origin: complex = 0j
    angle: float = 0.0


class Curve(NamedTuple):
    """A hairline through `points`, which must be a tuple in a backdrop."""

    points: Sequence[complex]
    colour: Colour


class Ground(NamedTuple):
    """Everything below `height`, however wide the frame."""

    height: float
    fill: Colour


Shape = Disc | Bar | Polygon | Curve | Ground
