"""A run's settings, read from TOML under RL Zoo's key names, and checked."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from lagrange_envs.episode.options import MAX_ENVS, OPTION_NAMES
from lagrange_envs.errors import check_choice, check_integer, check_mapping, check_number
from lagrange_envs.keywords import merged
from training.agent import ALGOS, agent_class, check_flag, whole

RECIPES = Path(__file__).with_name("recipes")
MOST_STEPS, MOST_SEED = 10**12, 2**20


@dataclass(frozen=True)
class Recipe:
    """docs/training.md describes each key."""

    algo: str
    env: str
    n_timesteps: int
    eval_freq: int
    seed: int = 0
    n_envs: int = 1
    policy: str = "MlpPolicy"
    normalize: bool | dict[str, Any] = False
    stagger: bool = True
    eval_episodes: int = 200
    stop_at: float | None = None
    curriculum_steps: int = 0
    env_kwargs: dict[str, Any] = field(default_factory=dict)
    hyperparameters: dict[str, Any] = field(default_factory=dict)
    """All other keys, which are the algorithm's."""

    def keys(self) -> dict[str, Any]:
        """What `parse_recipe` takes."""
        own = {name: value for name, value in vars(self).items() if name != "hyperparameters"}
        return own | self.hyperparameters


def load_recipe(source: str, changes: Mapping[str, Any]) -> Recipe:
    """From a shipped recipe's name or a file's path. A table in `changes` changes only the keys that it names."""
    path = Path(source)
    if not path.suffix and not path.is_file():
        path = RECIPES / f"{check_choice('recipe', source, recipe_names())}.toml"
    try:
        keys = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"Cannot read {path} as TOML in UTF-8: {error}.") from None
    return parse_recipe(merged(keys, changes))


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPES.glob("*.toml"))


def parse_recipe(keys: Mapping[str, Any]) -> Recipe:
    """The env checks the values of its options when it is built."""
    own = [entry.name for entry in fields(Recipe) if entry.name != "hyperparameters"]
    algo = keys.get("algo", ALGOS[0])
    known = dict.fromkeys([*own, *agent_class(algo).own_keys(algo)])
    for name in keys:
        check_choice("key", name, known)
    if missing := [name for name in ("algo", "env", "n_timesteps") if name not in keys]:
        raise ValueError(f"The recipe lacks {' and '.join(missing)}.")

    given = {name: whole(value) for name, value in keys.items() if name in own}
    steps = check_integer("n_timesteps", given["n_timesteps"], 1, MOST_STEPS)
    hyperparameters = {name: keys[name] for name in keys if name not in own}
    given.setdefault("eval_freq", max(steps // 20, 1))
    given.setdefault("n_envs", 64 if given["algo"] == "shac" else 1)
    recipe = Recipe(**given, hyperparameters=hyperparameters)
    check_integer("eval_freq", recipe.eval_freq, 1, MOST_STEPS)
    check_integer("seed", recipe.seed, 0, MOST_SEED)
    check_integer("n_envs", recipe.n_envs, 1, MAX_ENVS)
    check_integer("eval_episodes", recipe.eval_episodes, 1, MAX_ENVS)
    check_integer("curriculum_steps", recipe.curriculum_steps, 0, MOST_STEPS)
    check_flag("stagger", recipe.stagger)
    check_mapping("env_kwargs", recipe.env_kwargs, OPTION_NAMES)
    if recipe.stop_at is not None:
        check_number("stop_at", recipe.stop_at, 0, 1)
    return agent_class(recipe.algo).checked(recipe)
