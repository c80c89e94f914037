"""Ties systems to Gymnasium ids."""

from __future__ import annotations

import copy
import importlib
import pkgutil
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from lagrange_envs.errors import check_choice

if TYPE_CHECKING:
    from lagrange_envs.runtime.model import Model
    from lagrange_envs.system import System

ENTRY_POINT = "lagrange_envs.envs.single:LagrangeEnv"
VECTOR_ENTRY_POINT = "lagrange_envs.envs.vector:LagrangeVectorEnv"


class Registered(str):
    """A system in an `EnvSpec`. In JSON it is the text "ID from MODULE"; in a pickle it carries the system."""

    system: System


def register(id: str, system: System | str) -> None:
    """Give a system an id. Naming it as "module:attribute" puts off its import until it is used."""
    if not isinstance(system, str):
        name = Registered(f"{id} from {sys._getframe(1).f_globals.get('__name__')}")
        name.system, system = system, name
    gymnasium.register(id, ENTRY_POINT, vector_entry_point=VECTOR_ENTRY_POINT, kwargs={"system": system})


def registered_ids() -> list[str]:
    return [id for id, spec in gymnasium.registry.items() if spec.entry_point == ENTRY_POINT]


def find_system(id: str) -> System:
    return load_system(registered_spec(id).kwargs["system"])


def scenarios(id: str) -> dict[str, dict[str, Any]]:
    """The options that each value of `scenario` stands for. They are copies, to change as you like."""
    return copy.deepcopy({name: dict(options) for name, options in find_system(id).scenarios.items()})


def registered_spec(id: str) -> EnvSpec:
    """As in `gym.make`, "module:Id-v0" imports the module first."""
    module, _, name = str(id).rpartition(":")
    if module.startswith("."):
        raise ValueError(f"{id!r} must start with a module's name, as in my_system:Id-v0, not with a path.")
    if module:
        importlib.import_module(module)
    return gymnasium.spec(check_choice("id", name, registered_ids()))


def load_system(system: System | str) -> System:
    if isinstance(system, Registered):
        return system.system
    if not isinstance(system, str):
        return system
    id, _, module = system.partition(" from ")
    if not module:
        return pkgutil.resolve_name(system)
    return find_system(id if id in gymnasium.registry else f"{module}:{id}")


def make_model(
    id: str, params: Mapping[str, Any] | None = None, dt: float = 0.02, substeps: int | None = None
) -> Model:
    """A system's dynamics. By default `substeps` follows `dt` (seconds) and the parameters.

    Each of `params` is a number, or has one for each of many envs.
    """
    from lagrange_envs.physics.equations import refresh_equations
    from lagrange_envs.physics.parameters import default_values, envs_among, updated_values
    from lagrange_envs.physics.substeps import check_timing
    from lagrange_envs.runtime.model import Model

    equations = find_system(id).equations
    refresh_equations(equations)
    values = updated_values(equations, default_values(equations), params, envs_among(equations, params))
    return Model(equations, values, *check_timing(dt, substeps))
