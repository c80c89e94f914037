"""One episode under a controller, as an animation."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lagrange_envs.animation import save_animation
from lagrange_envs.control import make_controller
from lagrange_envs.envs.options import OPTION_NAMES
from lagrange_envs.envs.single import LagrangeEnv
from lagrange_envs.errors import check_mapping
from lagrange_envs.files import check_writable
from lagrange_envs.registry import find_system

MAX_FRAMES = 10_000


class Episode:
    """Iterating plays it and gives its frames. After that, `total_reward` and `solved` are set."""

    def __init__(self, id: str, controller: str, seed: int, options: Mapping[str, Any]) -> None:
        keywords = check_mapping("options", options, OPTION_NAMES) | {"render_mode": "rgb_array"}
        self.env = LagrangeEnv(find_system(id), **keywords)
        if self.env.options.steps_in(self.env.options.duration) > MAX_FRAMES:
            raise ValueError(f"A demo shows {MAX_FRAMES:,} steps at most: shorten duration.")
        self.controller, self.seed = make_controller(controller, self.env), seed
        self.total_reward, self.solved = math.nan, False

    def __iter__(self) -> Iterator[Any]:
        observation, _ = self.env.reset(seed=self.seed)
        self.controller.reset()
        self.total_reward, info = 0.0, dict[str, Any]()
        while "is_success" not in info:
            yield self.env.render()
            observation, reward, _, _, info = self.env.step(self.controller(observation))
            self.total_reward += reward
        self.solved = info["is_success"]


def demo(id: str, controller: str, out: Path, seed: int, options: Mapping[str, Any]) -> str:
    """Write the animation, and return a line that says how the episode went."""
    check_writable(out)
    episode = Episode(id, controller, seed, options)
    save_animation(episode, out, episode.env.metadata["render_fps"])
    verdict = "solved" if episode.solved else "did not solve"
    return f"{controller} {verdict} {episode.env.options.task} with a return of {episode.total_reward:.1f}. Wrote {out}"
