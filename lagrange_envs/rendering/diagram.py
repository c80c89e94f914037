"""A scene's picture, paled, under its labels, which matplotlib sets."""

from cmath import phase, rect
from collections.abc import Sequence

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.markers import MarkerStyle
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path
from matplotlib.patheffects import withStroke
from PIL import Image

from lagrange_envs.rendering.canvas import Canvas, Viewport
from lagrange_envs.rendering.labels import Label, Line, MassMark, Text
from lagrange_envs.rendering.palette import INK, Colour
from lagrange_envs.rendering.scene import Pose, Scene
from lagrange_envs.rendering.shapes import Bounds

_LARGEST_SIDE = 4096
_PICTURE_OPACITY = 0.5
_ARROW_STYLES = {"arrow": "-|>", "double arrow": "<|-|>"}


def draw_diagram(scene: Scene, pose: Pose, size: tuple[int, int]) -> np.ndarray:
    """The labelled diagram of `pose`: uint8, shape (height, width, 3), for `size` (width, height)."""
    labels = list(scene.labels(pose))
    view = _bounds(labels, pose)
    picture = _picture(scene, pose._replace(effort=[0.0] * len(pose.effort)), view, size)

    width, height = size
    viewport = Viewport.fit(view, size)
    pixel = 1 / viewport.scale
    left, top = -(viewport.origin.real + 0.5) * pixel, (viewport.origin.imag + 0.5) * pixel
    extent = left, left + width * pixel, top - height * pixel, top
    # Text and lines keep their share of the frame, down to the smallest size that FreeType sets.
    dpi = max(min(width / 6, height / 4), 16)
    with style.context("default"):
        # The quarter pixel survives matplotlib's rounding down.
        figure = Figure(((width + 0.25) / dpi, (height + 0.25) / dpi), dpi)
        figure.figimage(255 - (_PICTURE_OPACITY * (255 - picture)).astype(np.uint8), zorder=-1)
        axes = figure.add_axes((0, 0, 1, 1), xlim=extent[:2], ylim=extent[2:])
        axes.set_axis_off()
        for label in labels:
            match label:
                case Text():
                    _draw_text(axes, label)
                case Line():
                    _draw_line(axes, label)
                case MassMark():
                    _draw_mass_mark(axes, label)
        renderer = FigureCanvasAgg(figure)
        renderer.draw()
    return np.asarray(renderer.buffer_rgba())[..., :3].copy()


def _picture(scene: Scene, pose: Pose, view: Bounds, size: tuple[int, int]) -> np.ndarray:
    """Drawn large and reduced, for edges as smooth as the labels'."""
    factor = min(max(_LARGEST_SIDE // max(size), 1), 4)
    viewport = Viewport.fit(view, (factor * size[0], factor * size[1]))
    picture, pixel = viewport.blank(), 1 / viewport.scale
    Canvas(picture, viewport).draw([*scene.backdrop(pose.params, pixel), *scene.figure(pose, pixel)])
    return np.asarray(Image.fromarray(picture).reduce(factor))


def _bounds(labels: Sequence[Label], pose: Pose) -> Bounds:
    points = [complex(*point) for point in (*pose.pivots.values(), *pose.coms.values(), pose.tip)]
    points += [point for label in labels if isinstance(label, Line) for point in label.points]
    points += [label.anchor for label in labels if isinstance(label, Text)]
    x, y = np.real(points), np.imag(points)
    margin = 0.09 * max(np.ptp(x), np.ptp(y))
    return x.min() - margin, x.max() + margin, y.min() - margin, y.max() + margin


def _draw_text(axes: Axes, label: Text) -> None:
    side = rect(1, phase(label.side))
    axes.annotate(
        label.text,
        (label.anchor.real, label.anchor.imag),
        (4 * side.real, 4 * side.imag),
        textcoords="offset points",
        ha="left" if side.real > 0.4 else "right" if side.real < -0.4 else "center",
        va="bottom" if side.imag > 0.4 else "top" if side.imag < -0.4 else "center",
        color=_fractions(label.colour),
        fontsize=12,
        math_fontfamily="cm",
        path_effects=[withStroke(linewidth=2, foreground="white", alpha=0.7)],
        zorder=4,
    )


def _draw_line(axes: Axes, line: Line) -> None:
    x, y, colour = np.real(line.points), np.imag(line.points), _fractions(line.colour)
    if line.style not in _ARROW_STYLES:
        axes.plot(x, y, color=colour, linewidth=0.5, linestyle=(0, (7, 4)) if line.style == "dashed" else "-")
    elif len(set(line.points)) > 1:
        arrow = FancyArrowPatch(
            path=Path(np.column_stack([x, y])),
            arrowstyle=f"{_ARROW_STYLES[line.style]},head_length=5,head_width=1.6",
            color=colour,
            linewidth=0.8,
            zorder=2,
        )
        axes.add_artist(arrow)


def _draw_mass_mark(axes: Axes, mark: MassMark) -> None:
    quarters = Path.make_compound_path(Path.wedge(0, 90), Path.wedge(180, 270))
    for marker, fill in ((MarkerStyle("o"), "white"), (MarkerStyle(quarters), _fractions(INK))):
        axes.plot(
            mark.centre.real,
            mark.centre.imag,
            marker=marker,
            ms=7,
            mfc=fill,
            mec=_fractions(INK),
            mew=0.6,
            zorder=3,
        )


def _fractions(colour: Colour) -> tuple[float, float, float]:
    red, green, blue = colour
    return red / 255, green / 255, blue / 255
