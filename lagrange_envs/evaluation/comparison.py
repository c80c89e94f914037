"""Two reports on the same episodes. Pairing cancels what the start and the goal do to each metric."""

import os
from typing import Any

import numpy as np
from tabulate import tabulate

from lagrange_envs.errors import check_choice
from lagrange_envs.evaluation import intervals
from lagrange_envs.evaluation.report import NOT_METRICS, RATES, Report
from lagrange_envs.runtime.model import Floats


class Comparison:
    def __init__(self, first: Report, second: Report) -> None:
        if not isinstance(second, Report):
            raise ValueError(f"A report is compared with another, as Report.load gives it; not with {second!r:.60}.")
        if (first.id, first.task) != (second.id, second.task):
            raise ValueError(f"{first.title} and {second.title} are not on the same task.")
        theirs = {episode["seed"]: episode for episode in second.episodes}
        self._pairs = [(episode, theirs[episode["seed"]]) for episode in first.episodes if episode["seed"] in theirs]
        if not self._pairs:
            raise ValueError("The reports have no episode in common: evaluate both with the same seed.")
        self.first, self.second = first, second
        self.seeds = [episode["seed"] for episode, _ in self._pairs]
        self.summary = {}
        """For each metric of both: the mean of first − second, with its 95% interval."""
        for name in first.episodes[0]:
            if name in second.episodes[0] and name not in (*NOT_METRICS, "gap"):  # each has its own best known
                differences = self.values(name) @ [1, -1]
                self.summary[name] = (intervals.rate_difference if name in RATES else intervals.mean)(differences)

    def values(self, metric: str) -> Floats:
        """(episodes, 2): the first's and the second's, for the episodes in which both have one."""
        return np.array([[each[metric] for each in pair] for pair in self._having(metric)], float).reshape(-1, 2)

    @property
    def names(self) -> tuple[str, str]:
        first, second = self.first.controller, self.second.controller
        return (first, second) if first != second else (f"first {first}", f"second {second}")

    @property
    def title(self) -> str:
        return f"{' against '.join(self.names)} on {self.first.id} ({self.first.task}), {len(self.seeds):,} episodes"

    def __str__(self) -> str:
        rows = []
        for name, difference in self.summary.items():
            values, form = self.values(name), ".1%" if name in RATES else ",.5g"
            if len(values):
                counts = f"{np.sum(values[:, 0] < values[:, 1])} / {np.sum(values[:, 0] > values[:, 1])}"
                rows.append(
                    [name, *(format(mean, form) for mean in values.mean(axis=0)), difference.text(f"+{form}"), counts]
                )
        headers = ["metric", *self.names, "difference [95% interval]", "lower / higher"]
        parts = [self.title, tabulate(rows, headers, disable_numparse=True)]
        first, second = self.first.options, self.second.options
        if differing := [name for name in first | second if name != "task" and first.get(name) != second.get(name)]:
            parts.append(f"The envs' options differ in {', '.join(differing)}.")
        return "\n\n".join(parts)

    def plot(self, path: str | os.PathLike[str] | None = None, metric: str = "cost") -> Any:
        """A matplotlib Figure of one metric in each episode, saved to `path` if given."""
        from lagrange_envs.evaluation.plot import paired_figure, saved

        pairs = self._having(check_choice("metric", metric, self.summary))
        if not pairs:
            raise ValueError(f"In no episode do both reports have a {metric}.")
        solved = [first["solved"] and second["solved"] for first, second in pairs]
        figure = paired_figure(self.title, self.names, metric, self.values(metric), solved, self.summary[metric])
        return saved(figure, path)

    def _having(self, metric: str) -> list[tuple[dict[str, Any], dict[str, Any]]]:
        return [pair for pair in self._pairs if all(episode[metric] is not None for episode in pair)]
