"""Regenerates the gallery's pictures and its table of results: `python -m docs.gallery`."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

import lagrange_envs
from docs.sections import replace_section
from lagrange_envs.control import make_controller
from lagrange_envs.demo import Episode, filmed_env

DOCS = Path(__file__).parent
EXAMPLES = {
    "acrobot": ("two_links_env:FrictionAcrobot-v0", {}),
    "pendubot": ("two_links_env:FrictionPendubot-v0", {}),
    "furuta": ("furuta_env:Furuta-v0", {}),
    "crane": ("crane_env:Crane-v0", {}),
    "quadrotor": ("quadrotor_env:Quadrotor-v0", {}),
    "double-pendulum": ("double_pendulum_env:DoublePendulum-v0", {"task": "swingup"}),
}
SHOTS = {
    "acrobot": ((300, 300), (0.3, 1.0, 8.0)),
    "pendubot": ((300, 300), (0.16, 0.4, 2.0)),
    "furuta": ((300, 300), (0.1, 0.9, 3.0)),
    "crane": ((450, 300), (1.0, 5.0)),
    "quadrotor": ((450, 300), (0.2, 1.0)),
    "double-pendulum": ((450, 200), (0.6, 3.0)),
}
"""The size of each one's frames, and their times in seconds."""
EPISODES, SEED, MARGIN = 50, 1, 12


def picture(name: str) -> Image.Image:
    """Moments of one episode under iLQR, side by side, without the empty rows above and below."""
    (id, options), (size, times) = EXAMPLES[name], SHOTS[name]
    env = filmed_env(id, options | {"render_size": size, "duration": times[-1] + 0.1})
    episode = Episode(env, make_controller("ilqr", env), SEED)
    frames = list(episode)
    strip = np.hstack([frames[round(time * episode.fps)] for time in times])
    used = np.flatnonzero(strip.min(axis=(1, 2)) < 255)
    return Image.fromarray(strip[max(used[0] - MARGIN, 0) : used[-1] + MARGIN])


def results() -> str:
    rows = ["| example | `ilqr` solves | settles in (s) | `mppi` solves | settles in (s) |", "|---|---|---|---|---|"]
    for name, (id, options) in EXAMPLES.items():
        cells = [name.replace("-", " ")]
        for controller in ("ilqr", "mppi"):
            summary = lagrange_envs.evaluate(id, controller, EPISODES, **options).summary
            cells += [f"{summary['solved'].value:.0%}", f"{summary['settling_time'].value:.1f}"]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


if __name__ == "__main__":
    sys.path.insert(0, str(DOCS.parent / "examples"))
    for name in EXAMPLES:
        picture(name).save(DOCS / "images" / f"gallery-{name}.png", optimize=True)
    replace_section(DOCS / "gallery.md", "results", results())
