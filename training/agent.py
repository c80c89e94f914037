"""What a run needs of an algorithm. Each family is imported only when a recipe asks for it."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from lagrange_envs.errors import check_choice
from lagrange_envs.extras import require

if TYPE_CHECKING:
    from training.recipe import Recipe

ALGOS = ("ppo", "sac", "dqn", "a2c", "td3", "shac")
VALIDATION_SEED, SEED_SPACING = 2**39, 2**40
"""Env seeds. Validation counts from the first. Each run counts its steps from its own multiple of the second, and
they are too few to reach `evaluate`'s test seeds, which lie just below a multiple."""


class Agent(Protocol):
    packages: tuple[str, ...]
    """Those whose versions decide a run."""

    def __init__(self, recipe: Recipe, checkpoint: Path | None = None) -> None: ...

    @staticmethod
    def own_keys(algo: str) -> list[str]:
        """What a recipe may hold beside the fields of `Recipe`."""

    @staticmethod
    def checked(recipe: Recipe) -> Recipe:
        """With any defaults that the run must record. Raises ValueError."""

    @property
    def steps(self) -> int: ...

    def learn(self, on_step: Callable[[], bool], on_update: Callable[[], None]) -> None:
        """Up to the recipe's steps, or until `on_step` says False. `on_update` is called where it can be saved."""

    def actions(self, observations: Any) -> Any:
        """The deterministic ones, for an env's own observations."""

    def describe(self) -> Mapping[str, Any]:
        """Its `hyperparameters`, and its env's `options` and `params`, with every default."""

    def save(self, folder: Path) -> None: ...

    def products(self) -> list[str]:
        """The files of a checkpoint that a finished run shows. `evaluate` takes the first."""

    def export(self, path: Path) -> None: ...


def agent_class(algo: str) -> type[Agent]:
    if check_choice("algo", algo, ALGOS) == "shac":
        require("optax", "shac")
        return pkgutil.resolve_name("training.shac_agent:ShacAgent")
    require("stable_baselines3", "sb3")
    return pkgutil.resolve_name("training.sb3_agent:SB3Agent")


def training_seed(recipe: Recipe, steps: int) -> int:
    """No two runs, nor two parts of a resumed one, play the same episodes."""
    return (recipe.seed + 1) * SEED_SPACING + steps


def whole(value: Any) -> Any:
    """Counts may be written as in RL Zoo: 1e6."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def check_flag(what: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"{what} must be true or false, not {value!r}.")
    return value
