"""What a diagram adds to a picture. Points are complex, in metres; text is matplotlib's mathtext."""

from cmath import phase, rect
from collections.abc import Iterator
from math import copysign, remainder, tau
from typing import Literal, NamedTuple

from lagrange_envs.rendering.glyphs import arc
from lagrange_envs.rendering.palette import COORDINATE, INK, SLATE, Colour


class Text(NamedTuple):
    """Text just clear of `anchor`, in the direction `side`."""

    anchor: complex
    side: complex
    text: str
    colour: Colour = INK


class Line(NamedTuple):
    """A line through `points`."""

    points: tuple[complex, ...]
    style: Literal["solid", "dashed", "arrow", "double arrow"] = "solid"
    colour: Colour = INK


class MassMark(NamedTuple):
    """The quartered circle that marks a centre of mass."""

    centre: complex


Label = Text | Line | MassMark


def guide(start: complex, end: complex) -> Iterator[Label]:
    """A dashed construction line."""
    yield Line((start, end), "dashed", SLATE)


def vector(tail: complex, head: complex, text: str, colour: Colour = INK) -> Iterator[Label]:
    """An arrow, named at its head."""
    yield Line((tail, head), "arrow", colour)
    yield Text(head, head - tail, text, colour)


def axes(origin: complex, length: float) -> Iterator[Label]:
    """The directions of x and y."""
    yield from vector(origin, origin + length, "$x$", SLATE)
    yield from vector(origin, origin + 1j * length, "$y$", SLATE)


def mass(centre: complex, side: complex, text: str) -> Iterator[Label]:
    """A centre of mass, named on the given side."""
    yield MassMark(centre)
    yield Text(centre, side, text)


def dimension(start: complex, end: complex, offset: float, text: str, colour: Colour = INK) -> Iterator[Label]:
    """The distance from `start` to `end`, drawn `offset` metres to their left (right if negative)."""
    shift = rect(offset, phase(end - start)) * 1j
    for point in (start, end):
        yield Line((point, point + 1.12 * shift), "solid", SLATE)
    yield Line((start + shift, end + shift), "double arrow", colour)
    yield Text((start + end) / 2 + shift, shift, text, colour)


def angle(
    centre: complex, radius: float, start: float, sweep: float, text: str, colour: Colour = COORDINATE
) -> Iterator[Label]:
    """An angle of `sweep` radians, wrapped to half a turn, measured from a guide in the direction `start`."""
    sweep = remainder(sweep, tau)
    yield from guide(centre, centre + rect(1.2 * radius, start))
    yield Line(arc(centre, radius, start, start + sweep, pixel=radius / 500 or 1), "arrow", colour)
    # A narrow angle has no room for its name, which then goes beside the guide.
    middle = rect(radius, start + sweep / 2)
    if abs(sweep) > 0.2:
        yield Text(centre + middle, middle, text, colour)
    else:
        yield Text(centre + rect(radius, start), middle * -1j * copysign(1, sweep), text, colour)
