"""Saves rendered frames as an animation."""

import math
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lagrange_envs.errors import check_choice
from lagrange_envs.files import replacing

SUFFIXES = (".gif", ".png", ".webp")
SHORTEST_FRAME = 0.02
"""Viewers slow down GIFs whose frames are shorter, in seconds."""
TICK = 10
"""A GIF counts time in these milliseconds."""
LONGEST_STILL = 60
"""Pillow merges equal frames, and fails when a PNG's frame outlasts 65 seconds."""
PALETTE_FRAMES = 16


def save_animation(frames: Iterable[NDArray[np.uint8]], path: str | Path, fps: float) -> None:
    """Write frames (height, width, 3) as a looping GIF, PNG or WebP of 256 colours, by the suffix of `path`."""
    check_choice("animation suffix", Path(path).suffix.lower(), SUFFIXES)
    stride = math.ceil(SHORTEST_FRAME * fps - 1e-9)
    packed = [PackedFrame(frame) for frame in _never_long_still(islice(frames, 0, None, stride), fps / stride)]
    sample = packed[:: math.ceil(len(packed) / PALETTE_FRAMES)]
    palette = Image.fromarray(np.vstack([frame.pixels()[::2, ::2] for frame in sample])).quantize()
    # Rounding each frame's start, and not its length, keeps the errors from adding up.
    starts = TICK * np.floor(np.arange(len(packed) + 1) * 1000 * stride / fps / TICK + 0.5).astype(int)
    with replacing(path) as draft:
        first, rest = packed[0].image(palette), Film(packed[1:], palette)
        first.save(draft, save_all=True, append_images=rest, duration=np.diff(starts).tolist(), loop=0)


def _never_long_still(frames: Iterable[NDArray[np.uint8]], fps: float) -> Iterator[NDArray[np.uint8]]:
    """Inverts one corner pixel in every other minute."""
    for index, frame in enumerate(frames):
        if index / fps // LONGEST_STILL % 2:
            frame = frame.copy()
            frame[0, 0] = 255 - frame[0, 0]
        yield frame


class PackedFrame:
    """A drawing compresses about a hundredfold."""

    def __init__(self, frame: NDArray[np.uint8]) -> None:
        self._shape, self._data = frame.shape, zlib.compress(frame.tobytes(), 1)

    def pixels(self) -> NDArray[np.uint8]:
        return np.frombuffer(zlib.decompress(self._data), np.uint8).reshape(self._shape)

    def image(self, palette: Image.Image) -> Image.Image:
        """With one byte a pixel, because Pillow keeps every frame until it has written the last."""
        return Image.fromarray(self.pixels()).quantize(palette=palette, dither=Image.Dither.NONE)


@dataclass
class Film:
    """Unpacks one frame at a time. A generator would not do, as Pillow's PNG writer goes through them twice."""

    frames: list[PackedFrame]
    palette: Image.Image

    def __iter__(self) -> Iterator[Image.Image]:
        return (frame.image(self.palette) for frame in self.frames)
