"""Turns poses into frames."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, starmap
from math import isfinite

import numpy as np

from lagrange_envs.rendering.canvas import Canvas, Viewport
from lagrange_envs.rendering.glyphs import dashed_path, goal_marker
from lagrange_envs.rendering.palette import TRACE
from lagrange_envs.rendering.scene import Pose, Scene
from lagrange_envs.rendering.shapes import Bounds, Curve, Shape

_CACHE_BYTES = 32 * 2**20
_CACHE_ENTRIES = 2048


class Painter:
    """Draws `scene` in frames of `size`, (width, height). It needs no display and can serve a batch."""

    def __init__(self, scene: Scene, size: tuple[int, int]) -> None:
        width, height = size
        self._scene = scene
        self._size = width, height
        # Two levels, because most parameters, such as masses, and every path leave the backdrop as it was.
        entries = min(max(_CACHE_BYTES // (3 * width * height), 1), _CACHE_ENTRIES)
        self._stage = lru_cache(entries)(self._paint_stage)
        self._backdrop = lru_cache(entries)(_paint_backdrop)

    def __reduce__(self) -> tuple[type, tuple[Scene, tuple[int, int]]]:
        """A copy starts with empty caches."""
        return type(self), (self._scene, self._size)

    def draw(self, pose: Pose, out: np.ndarray | None = None) -> np.ndarray:
        """The frame of `pose`: uint8, shape (height, width, 3), new or drawn into a C-contiguous `out`."""
        path = None if pose.path is None else np.asarray(pose.path, np.float64).tobytes()
        viewport, stage = self._stage(tuple(pose.params.items()), tuple(pose.extent), path)
        if out is None:
            out = stage.copy()
        elif out.shape == stage.shape and out.dtype == stage.dtype and out.flags.c_contiguous:
            out[...] = stage
        else:
            raise ValueError(f"out must be a C-contiguous uint8 array of shape {stage.shape}")

        Canvas(out, viewport).draw(self._moving_shapes(pose, 1 / viewport.scale))
        return out

    def diagram(self, pose: Pose) -> np.ndarray:
        """A textbook diagram of `pose`, with the scene's labels: uint8, shape (height, width, 3)."""
        from lagrange_envs.rendering.diagram import draw_diagram  # matplotlib is slow to import

        return draw_diagram(self._scene, pose, self._size)

    def _moving_shapes(self, pose: Pose, pixel: float) -> Iterator[Shape]:
        scene = self._scene
        if scene.trace_length and len(pose.trace) > 1:
            recent = islice(reversed(pose.trace), 0, scene.trace_length, scene.trace_stride)
            yield Curve(list(starmap(complex, recent)), TRACE)
        if isfinite(sum(pose.q)):
            yield from scene.figure(pose, pixel)
        if pose.goal is not None:
            yield from goal_marker(complex(*pose.goal), pose.tolerance, pixel)

    def _paint_stage(
        self, param_items: tuple[tuple[str, float], ...], extent: Bounds, path: bytes | None
    ) -> tuple[Viewport, np.ndarray]:
        """All that stays the same through an episode: the viewport, and the backdrop with the goal's path."""
        params = dict(param_items)
        viewport = Viewport.fit(self._scene.view(params, extent), self._size)
        pixel = 1 / viewport.scale
        stage = self._backdrop(tuple(self._scene.backdrop(params, pixel)), viewport)
        if path is not None:
            stage = stage.copy()
            dashes = dashed_path(np.frombuffer(path).reshape(-1, 2), 4 * viewport.pen * pixel)
            Canvas(stage, viewport).draw(dashes)
        return viewport, stage


def _paint_backdrop(shapes: tuple[Shape, ...], viewport: Viewport) -> np.ndarray:
    frame = viewport.blank()
    Canvas(frame, viewport).draw(shapes)
    return frame
