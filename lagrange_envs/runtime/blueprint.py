"""What an env's keywords come to, for the envs that live in memory and the functional one alike."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from lagrange_envs.episode.features import Selection, select_features
from lagrange_envs.episode.options import Options, check_size, split_keywords
from lagrange_envs.physics.equations import effort_count, refresh_equations
from lagrange_envs.physics.parameters import default_values, updated_values
from lagrange_envs.runtime.model import Model
from lagrange_envs.runtime.plant import check_draws
from lagrange_envs.system import System
from lagrange_envs.tasks import Task


class Blueprint(NamedTuple):
    options: Options
    task: Task
    nominal: Model
    selection: Selection


def blueprint_for(system: System, keywords: Mapping[str, Any], count: int, batched: bool) -> Blueprint:
    """Raises ValueError for any keyword that makes no sense."""
    refresh_equations(equations := system.equations)
    options, params = split_keywords(system, keywords, batched)
    task, values = system.task(options.task), default_values(equations)
    values = updated_values(equations, values, params, count if batched else None)
    selection = select_features(task, options.observation, options.history, {*(params or ()), *options.randomize})
    check_size(options, count, effort_count(equations), len(selection.columns))
    nominal = Model(equations, values, options.dt, options.substeps)
    check_draws(nominal, options)
    return Blueprint(options, task, nominal, selection)
