"""One episode under a controller, as an animation."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import gymnasium

from lagrange_envs.animation import save_animation
from lagrange_envs.control import make_controller
from lagrange_envs.episode.options import OPTION_NAMES
from lagrange_envs.errors import check_integer, check_mapping
from lagrange_envs.files import check_writable
from lagrange_envs.specs import find_spec

MAX_STEPS = 10_000


def filmed_env(id: str, options: Mapping[str, Any]) -> Any:
    """As `gym.make` gives it, with whatever the id was registered with."""
    keywords: dict[str, Any] = check_mapping("options", options, OPTION_NAMES) | {"render_mode": "rgb_array"}
    return gymnasium.make(find_spec(id), disable_env_checker=True, **keywords)


class Episode:
    """Iterating plays it and gives a frame for every `stride` time steps. After that, its results are set."""

    def __init__(self, env: Any, controller: Callable[[Any], Any], seed: int, stride: int = 1) -> None:
        self.env, self.controller, self.stride = env, controller, stride
        self.seed = check_integer("seed", seed, 0, 2**64 - 1)
        self.fps = 1 / (stride * env.unwrapped.dt)
        self.total_reward = 0.0
        self.solved: bool | None = None
        """None if a time limit or a wrapper ended the episode before its verdict."""

    def __iter__(self) -> Iterator[Any]:
        bare, shown, ended = self.env.unwrapped, 0, False
        observation, _ = self.env.reset(seed=self.seed)
        while not ended:
            while shown <= round(bare.time / bare.dt):  # by the clock, as a wrapper may take several steps in one
                yield self.env.render()
                shown += self.stride
            observation, reward, terminated, truncated, info = self.env.step(self.controller(observation))
            self.total_reward += reward
            ended = terminated or truncated
        self.solved = info.get("is_success")


def demo(id: str, controller: str, out: Path, seed: int, options: Mapping[str, Any]) -> str:
    """Write the animation, and return a line that says how the episode went."""
    check_writable(out)
    env = filmed_env(id, options)
    chosen = env.unwrapped.options
    if min(chosen.steps_in(chosen.duration), env.spec.max_episode_steps or math.inf) > MAX_STEPS:
        raise ValueError(f"A demo shows {MAX_STEPS:,} steps at most: shorten duration.")
    episode = Episode(env, make_controller(controller, env), seed)
    save_animation(episode, out, episode.fps)
    verdict = {True: "solved", False: "did not solve", None: "was cut short in"}[episode.solved]
    return f"{controller} {verdict} {chosen.task} with a return of {episode.total_reward:.1f}. Wrote {out}"
