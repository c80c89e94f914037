"""Tells tasks apart by what they compute, so that nothing made for a task is used after the task was edited."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from lagrange_envs.compiler.graph import Graph
from lagrange_envs.compiler.kinds import Kind
from lagrange_envs.compiler.schedule import digest
from lagrange_envs.compiler.trees import leaves
from lagrange_envs.draws import Random
from lagrange_envs.ops import Vector
from lagrange_envs.physics.equations import Params, effort_count, source_digest
from lagrange_envs.tasks import Moment, Task

Result = TypeVar("Result")
REPEATS = 16
"""How often a new task's `start` is recorded. One that tosses a coin of its own passes once in 2¹⁵ times."""
MOST_REMEMBERED = 1024

_repeatable: set[str] = set()


class Fingerprint(NamedTuple):
    """The same in any process. It holds for a task as it was when first asked."""

    start: str
    rest: str
    constants: str


def fingerprint(task: Task) -> Fingerprint:
    if "_fingerprint" not in vars(task):
        found = _record(task)
        if found.start + found.rest not in _repeatable:
            if _record(task) != found or any(_record_start(task) != found.start for _ in range(REPEATS - 2)):
                raise ValueError(
                    f"{type(task).__name__} computes something else each time, as with np.random. Its methods run "
                    "once for all envs and seeds: draw in `start`, from its argument `random`."
                )
            _repeatable.add(found.start + found.rest)
        vars(task)["_fingerprint"] = found
    return vars(task)["_fingerprint"]


def check_unchanged(task: Task) -> None:
    if _record(task) != fingerprint(task):
        raise ValueError(f"{type(task).__name__} or its system was changed after this env was made: make it anew.")


def cached_by_task(function: Callable[..., Result]) -> Callable[..., Result]:
    """Remembers `function(task, *hashables)` for all tasks that compute the same on the same equations."""
    remembered: dict[Any, Result] = {}

    @functools.wraps(function)
    def cached(task: Task, *arguments: Any) -> Result:
        key = task.equations.Params, fingerprint(task), arguments
        if key in remembered:
            return remembered[key]
        check_unchanged(task)
        if len(remembered) >= MOST_REMEMBERED:
            remembered.clear()
        return remembered.setdefault(key, function(task, *arguments))

    return cached


def _inputs(graph: Graph, name: str, count: int) -> Vector:
    return [graph.input((name, index)) for index in range(count)]


def _params(graph: Graph, task: Task) -> Params:
    return task.equations.Params(*_inputs(graph, "p", len(task.equations.PARAMETERS)))


def _moment(graph: Graph, task: Task, p: Params) -> Moment:
    joints, point = len(task.equations.JOINTS), 2 if task.route_size else 0
    sizes = {"q": joints, "qd": joints, "effort": effort_count(task.equations), "goal": point, "rate": point}
    sizes["drawn"] = len(task.drawn_names)
    return task.moment(p, *(_inputs(graph, name, count) for name, count in sizes.items()))


def _record_start(task: Task) -> str:
    size = len(task.equations.JOINTS)
    with Graph().recording() as graph:
        p, random = _params(graph, task), Random(graph.input("key", Kind.INTEGER))
        start = task.start(p, random)
        drawn = task.draw(_moment(graph, task, p)._replace(drawn={}), random) if task.drawn_names else []
    if not isinstance(drawn, list | tuple) or len(drawn) != len(task.drawn_names):
        raise ValueError(f"{type(task).__name__}.draw must give a list with a number for each of drawn_names.")
    if (len(start.q), len(start.qd), len(start.route)) != (size, size, task.route_size):
        raise ValueError(
            f"{type(task).__name__}.start must give {size} joint values, {size} rates and route_size numbers."
        )
    return digest([*start.q, *start.qd, *start.route, *drawn])


def _record(task: Task) -> Fingerprint:
    equations, start = task.equations, _record_start(task)
    with Graph().recording() as graph:
        p = _params(graph, task)
        goal = task.goal(_inputs(graph, "route", task.route_size), graph.input("time"), p)
        if len(goal) != (2 if task.route_size else 0):
            raise ValueError(f"{type(task).__name__} must have both a route_size and a goal (x, y), or neither.")
        now = _moment(graph, task, p)
        features = {name: dict(parts) for name, parts in task.features(now).items()}
        bounds, residuals = dict(task.residual_bounds(p)), dict(task.residuals(now))
        limits = [tuple(pair) for pair in task.limits(now)]
        results = [list(goal), features, bounds, residuals, limits, task.error(now)]
        results += [task.cost_terms(now, _inputs(graph, "weight", len(task.cost_weights)))]
        results += [task.dense_reward(now, graph.input("cost"))]
    names = [list(task.cost_weights), list(bounds), {name: len(entries) for name, entries in residuals.items()}]
    names += [{name: list(parts) for name, parts in features.items()}, list(task.goal_features), task.drawn_names]
    constants = [float(task.tolerance), task.goal_moves, task.has_goal_mode, source_digest(equations)]
    return Fingerprint(start, digest(leaves(results)), repr([names, constants]))
