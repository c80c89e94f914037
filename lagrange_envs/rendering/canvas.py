"""Anti-aliased shapes, drawn by pygame straight into an array.

pygame fills only whole pixels but places hairlines to a fraction of one. So a shape is a fill
under a hairline along its edge. Pixel centres have whole coordinates here.
"""

from cmath import phase, rect
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from math import ceil, tau
from typing import NamedTuple, Self

import numpy as np

from lagrange_envs.rendering.backend import BLENDS_RGB, pygame
from lagrange_envs.rendering.glyphs import arc
from lagrange_envs.rendering.palette import Colour
from lagrange_envs.rendering.shapes import Bar, Bounds, Curve, Disc, Ground, Polygon, Shape

# Shapes that reach further than this many pixels, or to NaN, are skipped: pygame would stall or overflow.
_FAR = 30_000.0
_LARGEST_SPRITE_RADIUS = 32
_SUBPIXELS = 8
# A stroke narrower than this many pixels is one hairline.
_THIN = 1.25


class Viewport(NamedTuple):
    """Maps the point z, in metres, to the pixel `origin + scale * z.conjugate()`."""

    size: tuple[int, int]
    scale: float
    origin: complex

    @classmethod
    def fit(cls, view: Bounds, size: tuple[int, int]) -> Self:
        """The closest viewport that shows the whole of `view`, centred in a frame of (width, height)."""
        (left, right, bottom, top), (width, height) = view, size
        scale = 1 / (max((right - left) / width, (top - bottom) / height) or 1.0)
        centre = complex(left + right, bottom + top) / 2
        return cls(size, scale, complex(width - 1, height - 1) / 2 - scale * centre.conjugate())

    @property
    def pen(self) -> float:
        """The width of a hairline in pixels, which grows in large frames."""
        return max(1.0, min(self.size) / 400)

    def blank(self) -> np.ndarray:
        """A white frame: uint8, shape (height, width, 3)."""
        width, height = self.size
        return np.full((height, width, 3), 255, np.uint8)


class Canvas:
    """Draws into `frame`, a C-contiguous uint8 array of shape (height, width, 3)."""

    def __init__(self, frame: np.ndarray, viewport: Viewport) -> None:
        size, self._scale, self._origin = viewport
        self._pen = viewport.pen
        self._frame = self._surface = pygame.image.frombuffer(frame.data, size, "RGB")
        if not BLENDS_RGB:
            self._surface = pygame.Surface(size, depth=32)
            self._surface.blit(self._frame, (0, 0))

    def draw(self, shapes: Iterable[Shape]) -> None:
        """Draws `shapes`, each over those before it."""
        for shape in shapes:
            _METHODS[type(shape)](self, *shape)
        if not BLENDS_RGB:
            self._frame.blit(self._surface, (0, 0))

    def _ground(self, height: float, fill: Colour) -> None:
        width, bottom = self._surface.get_size()
        top = self._origin.imag - self._scale * height
        if top < bottom:
            self._surface.fill(fill, (0, ceil(max(top, 0)), width, bottom))

    def _disc(self, centre: complex, radius: float, fill: Colour | None, edge: Colour | None) -> None:
        centre = self._origin + self._scale * centre.conjugate()
        radius *= self._scale
        if not (radius > 0 and abs(centre) + radius < _FAR):
            return
        if radius > _LARGEST_SPRITE_RADIUS:
            self._large_disc(centre, radius, fill, edge)
            return
        x, x_phase = divmod(round(centre.real * _SUBPIXELS), _SUBPIXELS)
        y, y_phase = divmod(round(centre.imag * _SUBPIXELS), _SUBPIXELS)
        sprite, reach = _disc_sprite(round(radius * _SUBPIXELS), x_phase, y_phase, fill, edge, self._pen)
        self._surface.blit(sprite, (x - reach, y - reach))

    def _large_disc(self, centre: complex, radius: float, fill: Colour | None, edge: Colour | None) -> None:
        rim = arc(centre, radius, 0, tau, pixel=1)
        if fill:
            self._solid(rim, fill, edge)
        elif edge:
            self._hairline(rim, edge)

    def _bar(self, start: complex, end: complex, width: float, fill: Colour, edge: Colour | None) -> None:
        origin, scale = self._origin, self._scale
        start, end, width = (
            origin + scale * start.conjugate(),
            origin + scale * end.conjugate(),
            scale * width,
        )
        if abs(start) + abs(end) + width < _FAR:
            self._stroke(start, end, width, fill, edge)

    def _stroke(self, start: complex, end: complex, width: float, fill: Colour, edge: Colour | None) -> None:
        if start == end:
            return
        if width < _THIN:
            pygame.draw.aaline(self._surface, fill, (start.real, start.imag), (end.real, end.imag))
            return
        side = (end - start) * (0.5j * (width - 1) / abs(end - start))
        corners = start + side, end + side, end - side, start - side
        if width > 2:
            self._solid(corners, fill, edge)
        else:
            pygame.draw.aalines(self._surface, fill, True, [(p.real, p.imag) for p in corners])

    def _polygon(
        self, points: tuple[complex, ...], fill: Colour, edge: Colour | None, origin: complex, angle: float
    ) -> None:
        origin, scale = self._origin + self._scale * origin.conjugate(), self._scale
        if abs(origin) + scale * max(map(abs, points)) < _FAR:
            placing = rect(scale, -angle)
            self._solid([origin + placing * point.conjugate() for point in points], fill, edge)

    def _curve(self, points: Sequence[complex], colour: Colour) -> None:
        origin, scale = self._origin, self._scale
        pixels = [pixel for point in points if abs(pixel := origin + scale * point.conjugate()) < _FAR]
        if len(pixels) > 1:
            self._hairline(pixels, colour)

    def _solid(self, pixels: Sequence[complex], fill: Colour, edge: Colour | None) -> None:
        # pygame truncates a fill's corners; the halves make it round them.
        pygame.draw.polygon(self._surface, fill, [(p.real + 0.5, p.imag + 0.5) for p in pixels])
        if edge and self._pen >= _THIN:
            self._hairline([*pixels, pixels[0]], edge)
        else:
            pygame.draw.aalines(self._surface, edge or fill, True, [(p.real, p.imag) for p in pixels])

    def _hairline(self, pixels: Sequence[complex], colour: Colour) -> None:
        if len(pixels) == 2:  # aalines would read a third point from beyond its buffer
            self._stroke(pixels[0], pixels[1], self._pen, colour, None)
        elif self._pen < _THIN:
            pygame.draw.aalines(self._surface, colour, False, [(p.real, p.imag) for p in pixels])
        else:
            for start, end in pairwise(pixels):
                overlap = rect(self._pen / 4, phase(end - start))  # closes the notch at a bend
                self._stroke(start - overlap, end + overlap, self._pen, colour, None)


_METHODS: dict[type, Callable[..., None]] = {
    Bar: Canvas._bar,
    Curve: Canvas._curve,
    Disc: Canvas._disc,
    Ground: Canvas._ground,
    Polygon: Canvas._polygon,
}


@lru_cache(maxsize=4096)
def _disc_sprite(
    radius: int, x_phase: int, y_phase: int, fill: Colour | None, edge: Colour | None, pen: float
) -> tuple[pygame.Surface, int]:
    """A disc's picture, and how many pixels lie before its centre. Radius and phases are in subpixels."""
    reach = ceil(radius / _SUBPIXELS + pen / 2)
    steps = np.arange(-reach, reach + 2) * _SUBPIXELS
    depth = (radius - np.hypot(steps - x_phase, steps[:, None] - y_phase)) / _SUBPIXELS
    half_edge = 0.6 * pen if edge else 0.0
    covered = np.clip(depth + half_edge + 0.5, 0, 1)
    interior = np.clip(depth - half_edge + 0.5, 0, 1)
    outer_colour, inner_colour = np.array(edge or fill or (0, 0, 0)), np.array(fill or edge or (0, 0, 0))
    colour = outer_colour + interior[..., None] * (inner_colour - outer_colour)
    alpha = covered if fill else covered - interior
    picture = np.dstack([colour, 255 * alpha]).round().astype(np.uint8)
    return pygame.image.frombytes(picture.tobytes(), (len(steps), len(steps)), "RGBA"), reach
