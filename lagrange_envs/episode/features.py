"""Everything that an observation can be made of, and which of it an `observation` option selects."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from lagrange_envs.compiler.graph import Graph
from lagrange_envs.episode.fingerprint import cached_by_task
from lagrange_envs.episode.periodicity import seen_on_a_circle
from lagrange_envs.errors import check_choice
from lagrange_envs.ops import Number, Vector, sincos
from lagrange_envs.physics.equations import effort_count, effort_owners, state_names
from lagrange_envs.tasks import Moment, Task

MAX_HISTORY_COLUMNS = 2048

Features = dict[str, Mapping[str, Number]]
"""Feature name → component label → value."""


def all_features(task: Task, sensed: Moment, true: Moment, previous_action: Vector, time: Number) -> Features:
    equations = task.equations
    names, joints = state_names(equations), equations.JOINTS
    single = dict(zip(names, (*sensed.q, *sensed.qd), strict=True))
    for joint, value in zip(joints, sensed.q, strict=True):
        if not joint.slides:
            single[f"{joint.name}_sin"], single[f"{joint.name}_cos"] = sincos(value)
    actions = (f"previous_action_{name}" for name in effort_owners(equations))
    features: Features = {name: {name: value} for name, value in (single | {"time": time}).items()}
    features["tip"] = dict(zip(("tip_x", "tip_y"), sensed.tip, strict=True))
    features["previous_action"] = dict(zip(actions, previous_action, strict=True))
    features["true_state"] = {f"true_{name}": value for name, value in zip(names, (*true.q, *true.qd), strict=True)}
    features["params"] = true.p._asdict()
    if task.route_size:
        features["achieved_goal"] = dict(zip(("achieved_goal_x", "achieved_goal_y"), true.tip, strict=True))
    if task.drawn_names:
        features["drawn"] = true.drawn
    return features | dict(task.features(sensed))


@cached_by_task
def default_features(task: Task) -> list[str]:
    joints = task.equations.JOINTS
    positions = []
    for joint, circular in zip(joints, seen_on_a_circle(task), strict=True):
        positions += [f"{joint.name}_cos", f"{joint.name}_sin"] if circular else [joint.coordinate]
    return [*positions, *state_names(task.equations)[len(joints) :], *task.goal_features, *_drawn_feature(task)]


def _drawn_feature(task: Task) -> list[str]:
    return ["drawn"] if task.drawn_names else []


@cached_by_task
def feature_labels(task: Task) -> dict[str, tuple[str, ...]]:
    """Each feature's component labels."""
    with Graph().recording() as graph:
        x = graph.input("anything")
        now = moment_of(task, x)
        return {name: tuple(parts) for name, parts in all_features(task, now, now, now.effort, x).items()}


def moment_of(task: Task, x: Number) -> Moment:
    """With `x` for every number, to learn the names and sizes of what a task gives."""
    equations, point = task.equations, [x, x] if task.route_size else []
    joints, efforts = [x] * len(equations.JOINTS), [x] * effort_count(equations)
    p = equations.Params(*[x] * len(equations.PARAMETERS))
    return task.moment(p, joints, joints, efforts, point, point, [x] * len(task.drawn_names))


class Selection(NamedTuple):
    """The observation's components. All groups lie side by side in one row, from which Dicts are cut."""

    labels: dict[str | None, tuple[str, ...]]
    """For each key of a Dict observation, or for None if it is a Box; empty for pixels."""
    components: tuple[tuple[str, str], ...]
    """The feature and the label of each that one moment gives."""
    columns: tuple[tuple[int, int], ...]
    """For each entry of the row: how many steps ago it was seen, and which of the components it is."""

    def slices(self) -> dict[str | None, slice]:
        ends = list(itertools.accumulate(map(len, self.labels.values()), initial=0))
        return {key: slice(*ends[index : index + 2]) for index, key in enumerate(self.labels)}


def _choices(task: Task, named: Collection[str]) -> dict[str, list[tuple[str, str]]]:
    """The components that each name selects. Features win over labels, and parameters' labels come last."""
    features = {name: [(name, label) for label in labels] for name, labels in feature_labels(task).items()}
    pairs = [pair for name in sorted(features, key="params".__eq__) for pair in features[name]]
    unseen = {each.name for each in task.equations.PARAMETERS if each.optional and each.name not in named}
    features["params"] = [(name, label) for name, label in features["params"] if label not in unseen]
    return {label: [(name, label)] for name, label in reversed(pairs)} | features


def select_features(task: Task, observation: Any, history: int, named: Collection[str]) -> Selection:
    """`observation` and `history` are those of `Options`. `named` are the parameters that the env was made with."""
    choices = _choices(task, named)
    choices.setdefault("features", [pair for name in default_features(task) for pair in _chosen(choices, name)])
    labels, components, columns = {}, list[tuple[str, str]](), []
    for key, names in _groups(task, observation).items():
        group = [pair for name in names for pair in _chosen(choices, name)]
        is_goal = observation == "goal_dict" and key != "observation"
        ages = [0] if is_goal else range(history - 1, -1, -1)
        labels[key] = tuple(label_at(label, age) for age in ages for _, label in group)
        columns += [(age, len(components) + index) for age in ages for index in range(len(group))]
        components += group
    if history > 1 and len(columns) > MAX_HISTORY_COLUMNS:
        raise ValueError(
            f"history={history} gives {len(columns):,} components, and {MAX_HISTORY_COLUMNS:,} is the most: "
            "shorten it, or observe less."
        )
    return Selection(labels, tuple(components), tuple(columns))


def label_at(label: str, age: int) -> str:
    """Of a component as it was `age` steps ago."""
    return f"{label}[-{age}]" if age else label


def _chosen(choices: Mapping[str, list[tuple[str, str]]], name: str) -> list[tuple[str, str]]:
    return choices[name if name in choices else check_choice("feature", name, sorted(choices))]


def _groups(task: Task, observation: Any) -> Mapping[Any, Sequence[str]]:
    """The names under each key of a Dict observation, or under None for a Box."""
    if isinstance(observation, tuple):
        return {None: observation}
    if not isinstance(observation, str):
        return dict(sorted(observation.items()))
    defaults = default_features(task)
    goal_free = [name for name in defaults if not name.startswith("goal")]
    presets: dict[str, Mapping[Any, Sequence[str]]] = {
        "features": {None: defaults},
        "state": {None: [*state_names(task.equations), *(["goal"] if task.route_size else []), *_drawn_feature(task)]},
        "goal_dict": {"achieved_goal": ["achieved_goal"], "desired_goal": ["goal"], "observation": goal_free},
        "pixels": {},
    }
    return presets[observation]
