"""Saves rendered frames as an animation."""

import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lagrange_envs.errors import check_choice

SUFFIXES = (".gif", ".png", ".webp")
SHORTEST_FRAME = 0.02
"""Viewers slow down GIFs whose frames are shorter, in seconds."""


def save_animation(frames: Iterable[NDArray[np.uint8]], path: str | Path, fps: float) -> None:
    """Write frames (height, width, 3) as a looping GIF, PNG or WebP, by the suffix of `path`."""
    check_choice("animation suffix", Path(path).suffix.lower(), SUFFIXES)
    stride = math.ceil(SHORTEST_FRAME * fps - 1e-9)
    first, *rest = (Image.fromarray(frame) for frame in islice(frames, 0, None, stride))
    first.save(path, save_all=True, append_images=rest, duration=round(1000 * stride / fps), loop=0)
