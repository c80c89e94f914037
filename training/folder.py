"""A run's folder: its configuration, and checkpoints that appear whole or not at all."""

import csv
import json
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from lagrange_envs.evaluation.report import as_json_data
from lagrange_envs.evaluation.runs import CHECKPOINTS, CONFIG, FORMAT, REPLAY_BUFFER, read_recipe
from lagrange_envs.files import UNFINISHED, replacing, write_text
from training.agent import Agent
from training.recipe import Recipe, parse_recipe

PROGRESS, REPORT = "progress.csv", "report.json"
PACKAGES = ("lagrange-envs", "gymnasium", "numpy")


class Score(NamedTuple):
    """One validation. The times are those of training until then, without validating or saving."""

    steps: int
    seconds: float
    cpu_seconds: float
    solved: float
    mean_return: float

    def __str__(self) -> str:
        return f"{self.steps:11,} steps {self.seconds:6.1f} s  solved {self.solved:6.1%}  return {self.mean_return:.1f}"


def best_of(history: list[Score]) -> Score:
    return max(history, key=lambda score: (score.solved, score.mean_return))


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def create(self, recipe: Recipe, agent: Agent) -> None:
        """Beside the recipe, record every default that the run relies on."""
        if self.path.exists() and (self.path.is_file() or any(map(_is_finished, self.path.iterdir()))):
            raise ValueError(f"{self.path} is in use: choose a new folder, or continue its run with --resume.")
        versions = {package: version(package) for package in (*PACKAGES, *agent.packages)}
        content = {"format": FORMAT, "recipe": recipe.keys(), **agent.describe(), "versions": versions}
        self.path.mkdir(parents=True, exist_ok=True)
        write_text(self.path / CONFIG, json.dumps(as_json_data(content), indent=2), exclusive=True)

    def recipe(self) -> Recipe:
        return parse_recipe(read_recipe(self.path))

    def checkpoint(self, score: Score) -> Path:
        return self.path / CHECKPOINTS / str(score.steps)

    def history(self) -> list[Score]:
        """Up to the latest checkpoint."""
        if not (saved := self._checkpoints()):
            return []
        with open(saved[-1] / PROGRESS, newline="", encoding="utf-8-sig") as file:
            header, *rows = (row for row in csv.reader(file) if any(row))
        if tuple(header) != Score._fields:
            raise ValueError(f"its {PROGRESS} must have the columns {','.join(Score._fields)}.")
        history = [Score(int(steps), *map(float, rest)) for steps, *rest in rows]
        if not history or self.checkpoint(history[-1]) != saved[-1]:
            raise ValueError(f"its {PROGRESS} must end with the row for {saved[-1].name} steps.")
        return history

    def save(self, agent: Agent, history: list[Score]) -> None:
        """Add a checkpoint, then keep only it and the best. The replay buffer is kept once."""
        latest, best = self.checkpoint(history[-1]), self.checkpoint(best_of(history))
        latest.parent.mkdir(exist_ok=True)
        for abandoned in latest.parent.glob(f"{UNFINISHED}*"):
            shutil.rmtree(abandoned)
        with replacing(latest) as draft:
            draft.mkdir()
            agent.save(draft)
            with open(draft / PROGRESS, "w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([Score._fields, *history])
        for earlier in self._checkpoints()[:-1]:
            if earlier == best:
                (earlier / REPLAY_BUFFER).unlink(missing_ok=True)
            else:
                shutil.rmtree(earlier)

    def _checkpoints(self) -> list[Path]:
        saved = (path for path in self.path.glob(f"{CHECKPOINTS}/*") if path.name.isdecimal())
        return sorted(saved, key=lambda path: int(path.name))


def _is_finished(path: Path) -> bool:
    return not path.name.startswith(UNFINISHED)
