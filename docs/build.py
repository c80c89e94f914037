"""Regenerates each system's reference and diagram, and other pictures: `python -m docs.build`."""

from pathlib import Path

import numpy as np
from PIL import Image

from docs.sections import replace_section
from lagrange_envs import evaluate
from lagrange_envs.animation import save_animation
from lagrange_envs.control import make_controller
from lagrange_envs.demo import Episode, filmed_env
from lagrange_envs.reference import describe, save_diagram

DOCS = Path(__file__).parent
PAGES = {
    "CartPendulum-v0": "cart-pendulum",
    "RPRArm-v0": "rpr-arm",
    "Excavator-v0": "excavator",
    "MiniExcavator-v0": "mini-excavator",
}
PANELS = {
    "CartPendulum-v0": {"render_size": (340, 240), "params": {"rail_limit": 1.2}},
    "RPRArm-v0": {"render_size": (240, 240), "task": "track"},
    "Excavator-v0": {"render_size": (340, 240)},
}


def reference(id: str) -> str:
    return describe(id, Path("images", f"{PAGES[id]}.png"))


if __name__ == "__main__":
    for id, page in PAGES.items():
        replace_section(DOCS / f"{page}.md", "reference", reference(id))
        save_diagram(id, DOCS / "images" / f"{page}.png")
    env = filmed_env("RPRArm-v0", {"task": "avoid", "render_size": (300, 300)})
    shots = list(Episode(env, make_controller("ilqr", env), seed=1))
    Image.fromarray(np.hstack([shots[step] for step in (0, 12, 45)])).save(DOCS / "images/avoid.png")
    first, second = (evaluate("RPRArm-v0", name) for name in ("computed_torque", "pid"))
    first.compare(second).plot(DOCS / "images/comparison.png")
    envs = [filmed_env(id, options) for id, options in PANELS.items()]
    episodes = [Episode(env, make_controller("ilqr", env), seed=2, stride=2) for env in envs]
    frames = (np.hstack(panels) for panels in zip(*episodes, strict=True))
    save_animation(frames, DOCS / "images/systems.gif", episodes[0].fps)
