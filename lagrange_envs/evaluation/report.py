"""The result of an evaluation, as a table, a JSON file and a plot."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from tabulate import tabulate

from lagrange_envs.evaluation import intervals
from lagrange_envs.evaluation.intervals import Estimate
from lagrange_envs.files import write_text
from lagrange_envs.plain import as_plain
from lagrange_envs.runtime.model import Floats

if TYPE_CHECKING:
    from lagrange_envs.evaluation.comparison import Comparison

FORMAT = 2
"""Format 1 had fewer metrics, and none of a user's own."""
METRICS = {
    "solved": "share of episodes",
    "terminated": "share of episodes",
    "return": "sum of rewards",
    "cost": "sum of the task's cost, with the charge for terminating",
    "settling_time": "s until within tolerance for good, where that happened",
    "tracking_error": "RMS of the task's error over the steps that are judged",
    "effort": "RMS, in fractions of the limits",
    "smoothness": "RMS rate of change of effort, in limits per s",
    "work": "J put in by the actuators",
    "peak_power": "W, over one step",
    "saturation": "share of steps with an effort at its limit",
    "margin": "least share of any of the task's limits that was left",
    "gap": "cost above the best known, as a fraction",
    "decision_median": "ms for one env",
    "decision_p99": "ms for one env",
}
NOT_METRICS = ("seed", "params", "drawn")
RATES = ("solved", "terminated")
QUANTILES = {"decision_median": 0.5, "decision_p99": 0.99}


class Trajectory(NamedTuple):
    """One episode of T steps, in SI units."""

    times: Floats
    """(T + 1,)."""
    states: Floats
    """(T + 1, 2n): the true states, with angles not wrapped."""
    efforts: Floats
    """(T, m): those really applied."""
    rewards: Floats
    """(T,)."""
    goals: Floats | None
    """(T + 1, 2), or None in a task without one."""


@dataclass(frozen=True)
class Report:
    id: str
    task: str
    controller: str
    options: dict[str, Any]
    """The keywords that the env was given, as plain data. So too `controller_options`."""
    controller_options: dict[str, Any]
    summary: dict[str, Estimate]
    """For each metric: (value, low, high), the ends of a 95% interval."""
    episodes: list[dict[str, Any]] = field(repr=False)
    """Each episode's seed, metrics and params, and what its task has drawn."""
    units: dict[str, str] = field(repr=False)
    """Of each component of a state, then of an effort, by name."""
    trajectories: list[Trajectory] | None = field(repr=False)

    def __str__(self) -> str:
        seeds = f"seeds {self.episodes[0]['seed']} to {self.episodes[-1]['seed']}"
        rows = [
            (name, estimate.text(".1%" if name in RATES else ",.5g"), METRICS.get(name, "your own"))
            for name, estimate in self.summary.items()
        ]
        table = tabulate(rows, ("metric", "value [95% interval]", "meaning"), disable_numparse=True)
        return f"{self.title}, {seeds}\n\n{table}"

    @property
    def title(self) -> str:
        return f"{self.controller} on {self.id} ({self.task})"

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON that `Report.load` reads back. Only another report is ever replaced."""
        check_replaceable(Path(path))
        content = {"format": FORMAT} | vars(self)
        content["summary"] = {name: estimate._asdict() for name, estimate in self.summary.items()}
        content["trajectories"] = self.trajectories and [entry._asdict() for entry in self.trajectories]
        write_text(path, json.dumps(content, default=np.ndarray.tolist, allow_nan=False))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Report":
        try:
            content = json.loads(Path(path).read_bytes())
            if (found := content.pop("format")) not in (1, FORMAT):
                raise ValueError(f"it has format {found!r}, and this release reads formats 1 to {FORMAT}")
            content["summary"] = {name: Estimate(**entry) for name, entry in content["summary"].items()}
            content["trajectories"] = content["trajectories"] and [
                Trajectory(**{name: rows and np.array(rows, float) for name, rows in entry.items()})
                for entry in content["trajectories"]
            ]
            return cls(**content)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"Cannot read {path} as a report ({type(error).__name__}: {error}).") from None

    def plot(self, path: str | os.PathLike[str] | None = None) -> Any:
        """A matplotlib Figure of states and efforts over time, saved to `path` if given."""
        from lagrange_envs.evaluation.plot import saved, trajectory_figure

        return saved(trajectory_figure(self), path)

    def compare(self, other: "Report") -> "Comparison":
        """How this differs from `other`, episode by episode, over the seeds that both have played."""
        from lagrange_envs.evaluation.comparison import Comparison

        return Comparison(self, other)


def check_replaceable(path: Path) -> None:
    if path.is_file() and path.stat().st_size:
        try:
            Report.load(path)
        except ValueError:
            raise ValueError(f"{path} exists and is not a report: choose another name, or delete it.") from None


def as_json_data(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """As strict JSON would give them back: with a string in place of a function, a model or an infinity."""
    return json.loads(json.dumps(as_plain(keywords), default=str), parse_constant=str)


def summarise(episodes: list[dict[str, Any]], milliseconds: Floats) -> dict[str, Estimate]:
    summary = {}
    for name in episodes[0]:
        if name not in NOT_METRICS:
            values = [episode[name] for episode in episodes if episode[name] is not None]
            summary[name] = (intervals.rate if name in RATES else intervals.mean)(values)
    return summary | {name: intervals.quantile(milliseconds, share) for name, share in QUANTILES.items()}
