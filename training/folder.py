"""A run's folder: its configuration, and checkpoints that appear whole or not at all."""

import csv
import json
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from stable_baselines3.common.base_class import BaseAlgorithm

from training.agent import REPLAY_BUFFER, save_model
from training.hyperparameters import parameters_of
from training.recipe import Recipe, parse_recipe

FORMAT = 1
CONFIG, PROGRESS, REPORT = "config.json", "progress.csv", "report.json"
PACKAGES = ("lagrange-envs", "stable-baselines3", "torch", "gymnasium", "numpy")


class Score(NamedTuple):
    """One validation. The times are those of training until then, without validating or saving."""

    steps: int
    seconds: float
    cpu_seconds: float
    solved: float
    mean_return: float

    def __str__(self) -> str:
        return f"{self.steps:11,} steps {self.seconds:5.0f} s  solved {self.solved:6.1%}  return {self.mean_return:.1f}"


def best_of(history: list[Score]) -> Score:
    return max(history, key=lambda score: (score.solved, score.mean_return))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, recipe: Recipe, model: BaseAlgorithm) -> None:
        """Beside the recipe, record every default that the run relies on."""
        if self.path.exists() and (self.path.is_file() or any(self.path.iterdir())):
            raise ValueError(f"{self.path} is in use: choose a new folder, or continue its run with --resume.")
        assert model.env is not None
        defaults = {name: parameter.default for name, parameter in parameters_of(type(model)).items()}
        content = {
            "format": FORMAT,
            "recipe": recipe.keys(),
            "hyperparameters": defaults | {"device": str(model.device)} | recipe.hyperparameters,
            "options": vars(model.env.get_attr("options", 0)[0]),
            "params": dict(model.env.get_attr("nominal_model", 0)[0].params),
            "versions": {package: version(package) for package in PACKAGES},
        }
        self.path.mkdir(parents=True, exist_ok=True)
        with open(self.path / CONFIG, "x", encoding="utf-8") as file:
            json.dump(content, file, indent=2, default=str)

    def recipe(self) -> Recipe:
        try:
            content = json.loads((self.path / CONFIG).read_text("utf-8-sig"))
            found, keys = content["format"], content["recipe"]
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{self.path} is not a run's folder, as its {CONFIG} cannot be read: {error}") from None
        if found != FORMAT:
            raise ValueError(f"The run in {self.path} has format {found}, and this release reads format {FORMAT}.")
        return parse_recipe(keys)

    def checkpoint(self, score: Score) -> Path:
        return self.path / "checkpoints" / str(score.steps)

    def history(self) -> list[Score]:
        """Up to the latest checkpoint."""
        if not (saved := self._checkpoints()):
            return []
        with open(saved[-1] / PROGRESS, newline="", encoding="utf-8") as file:
            return [Score(int(steps), *map(float, rest)) for steps, *rest in list(csv.reader(file))[1:]]

    def save(self, model: BaseAlgorithm, history: list[Score]) -> None:
        """Add a checkpoint, then keep only it and the best. The replay buffer is kept once."""
        latest, best = self.checkpoint(history[-1]), self.checkpoint(best_of(history))
        unfinished = latest.with_name("unfinished")
        unfinished.mkdir(parents=True, exist_ok=True)
        save_model(model, unfinished)
        with open(unfinished / PROGRESS, "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([Score._fields, *history])
        unfinished.rename(latest)
        for earlier in self._checkpoints()[:-1]:
            if earlier == best:
                (earlier / REPLAY_BUFFER).unlink(missing_ok=True)
            else:
                shutil.rmtree(earlier)

    def _checkpoints(self) -> list[Path]:
        saved = (path for path in self.path.glob("checkpoints/*") if path.name.isdecimal())
        return sorted(saved, key=lambda path: int(path.name))
