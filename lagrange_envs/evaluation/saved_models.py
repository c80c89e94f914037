"""Loads the .zip of a model of stable-baselines3 or sb3-contrib, to be evaluated and not trained."""

import importlib
import importlib.util
import inspect
from pathlib import Path
from typing import Any, NamedTuple

from gymnasium.envs.registration import EnvSpec

from lagrange_envs.errors import check_choice
from lagrange_envs.evaluation.runs import NORMALIZER, evaluation_options, recipe_of_model
from lagrange_envs.extras import require

NO_BUFFERS: dict[str, Any] = {
    "n_envs": 1,
    "buffer_size": 1,
    "replay_buffer_class": None,  # HER's would need an env
    "replay_buffer_kwargs": {},
    "optimize_memory_usage": False,
}


class RunDefaults(NamedTuple):
    """What a training run's own report was made with."""

    episodes: int
    normalization: Path | bool
    options: dict[str, Any]


def run_defaults(path: Path, spec: EnvSpec) -> RunDefaults | None:
    """None unless `path` is the model of a run or of one of its checkpoints."""
    if (recipe := recipe_of_model(path)) is None:
        return None
    if missing := {"env", "env_kwargs", "normalize", "eval_episodes"} - recipe.keys():
        raise ValueError(f"The config.json of {path} is damaged: its recipe lacks {', '.join(sorted(missing))}.")
    options = evaluation_options(recipe["env_kwargs"])
    if recipe["env"].rpartition(":")[2] != spec.id:  # naming another id asks for that id's options
        options = {name: value for name, value in options.items() if name not in spec.kwargs}
    if recipe["normalize"] is False:
        return RunDefaults(recipe["eval_episodes"], False, options)
    return RunDefaults(recipe["eval_episodes"], path.resolve().with_name(NORMALIZER), options)


def load_model(path: Path, algorithm: str | None = None) -> Any:
    """By default the algorithm is told from what the file holds."""
    require("stable_baselines3", "sb3")
    from stable_baselines3.common.save_util import load_from_zip_file

    path.stat()  # SB3 would report a missing file under another name
    data = load_from_zip_file(path, device="cpu")[0]
    if not data or "policy_class" not in data:
        raise ValueError(f"{path} is not a model of stable-baselines3, or the class of its policy cannot be imported.")
    algorithms = _algorithms()
    fitting = _fitting(data, list(algorithms.values()))
    if algorithm is not None:
        kind = algorithms[check_choice("algorithm", algorithm.upper(), algorithms)]
        if fitting and kind not in fitting:
            raise ValueError(f"{path} is not a model of {kind.__name__}: leave out --algorithm.")
    elif not fitting:
        raise ValueError(f"Cannot tell the algorithm of {path} from its {data['policy_class'].__name__}: name it.")
    elif data.get("target_noise_clip") == 0:  # SB3's DDPG is its TD3 with this setting
        kind = algorithms["DDPG"]
    else:
        kind = min(fitting, key=lambda kind: _misfit(kind, data))
    return kind.load(path, device="cpu", custom_objects=NO_BUFFERS)


def _algorithms() -> dict[str, Any]:
    """Those installed, by their names in capitals."""
    found: dict[str, Any] = {}
    for package in filter(importlib.util.find_spec, ("stable_baselines3", "sb3_contrib")):
        exported = vars(importlib.import_module(package))
        found |= {name.upper(): kind for name, kind in exported.items() if hasattr(kind, "policy_aliases")}
    return found


def _fitting(data: dict[str, Any], algorithms: list[Any]) -> list[Any]:
    """The algorithms that offer the saved policy, or else its nearest ancestor."""
    for ancestor in data["policy_class"].__mro__:
        if fitting := [kind for kind in algorithms if ancestor in kind.policy_aliases.values()]:
            return fitting
    return []


def _misfit(kind: Any, data: dict[str, Any]) -> tuple[int, int]:
    """Algorithms that share a policy differ in their settings: fewest missing from the file, then most found."""
    settings = inspect.signature(kind).parameters.keys()
    return len(settings - {name.lstrip("_") for name in data}), -len(settings)
