"""Reads the folder of a training run. The script that writes it is not in the wheel."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FORMAT = 2
CONFIG, CHECKPOINTS, MODEL, NORMALIZER = "config.json", "checkpoints", "model.zip", "vecnormalize.pkl"
POLICY, REPLAY_BUFFER = "policy.npz", "replay_buffer.pkl"
FILES = (".zip", ".npz")
"""How the names of a model and of a policy end."""


def recipe_of_model(path: Path) -> dict[str, Any] | None:
    """The recipe of the run whose model or policy, or whose checkpoint's, this is. None for any other file."""
    folder = path.resolve().parent
    if folder.parent.name == CHECKPOINTS:
        folder = folder.parents[1]
    if path.resolve().name not in (MODEL, POLICY) or not (folder / CONFIG).is_file():
        return None
    if not (folder / CHECKPOINTS).is_dir() and b'"recipe"' not in (folder / CONFIG).read_bytes():
        return None  # another program's config.json
    return read_recipe(folder)


def read_recipe(folder: Path) -> dict[str, Any]:
    """The keys of a run's recipe, with the meaning that they have in the present format."""
    try:
        content = json.loads((folder / CONFIG).read_bytes(), object_hook=_with_infinities)
        found, recipe = content["format"], dict(content["recipe"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{folder} is not a run's folder, as its {CONFIG} cannot be read: {error}") from None
    if found not in (1, FORMAT):
        raise ValueError(f"The run in {folder} has format {found!r}, and this release reads formats 1 to {FORMAT}.")
    if found == 1:
        _upgrade_from_format_1(recipe)
    return recipe


def evaluation_options(env_kwargs: Mapping[str, Any]) -> dict[str, Any]:
    """A run's options, less those that would keep an episode from its verdict or only serve a batch."""
    dropped = {"max_episode_steps", "threads", "autoreset_mode", "render_mode"}
    if env_kwargs.get("duration") == math.inf:
        dropped.add("duration")
    return {name: value for name, value in env_kwargs.items() if name not in dropped}


def _with_infinities(table: dict[str, Any]) -> dict[str, Any]:
    """JSON has no such number, so `as_json_data` writes a string."""
    return {name: float(value) if value in ("Infinity", "-Infinity") else value for name, value in table.items()}


def _upgrade_from_format_1(recipe: dict[str, Any]) -> None:
    """Those runs gave TD3 no noise, and ignored the keywords of A2C's RMSprop and another kind of critic's layers."""
    algo, policy = recipe.get("algo"), recipe.get("policy_kwargs", {})
    if algo == "td3":
        recipe["noise_std"] = 0.0
    if algo == "a2c" and recipe.get("use_rms_prop", True):
        policy.pop("optimizer_kwargs", None)
    if isinstance(policy.get("net_arch"), dict):
        policy["net_arch"].pop("qf" if algo in ("ppo", "a2c") else "vf", None)
