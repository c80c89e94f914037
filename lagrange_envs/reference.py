"""A system's reference page in Markdown, from its generated equations and its tasks."""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from PIL import Image
from tabulate import tabulate

from lagrange_envs.episode.features import default_features, feature_labels
from lagrange_envs.files import buffered
from lagrange_envs.physics.equations import inputs_among, on_all_joints
from lagrange_envs.registry import find_system, make_model
from lagrange_envs.rendering.painter import Painter
from lagrange_envs.rendering.poses import pose_of
from lagrange_envs.runtime.model import Floats, Model
from lagrange_envs.system import System

DIAGRAM_SIZE = (900, 600)


def describe(id: str, diagram: Path | None = None) -> str:
    """Parameters, tasks, features, equations and a worked example. `diagram` is the picture to link to."""
    system, model = find_system(id), make_model(id)
    picture = f"![Labelled diagram]({quote(diagram.as_posix())})" if diagram else "`--diagram FILE` draws the symbols."
    parts = [
        *_tasks(system),
        *_parameters(system),
        *_inputs(system, model),
        "## Equations",
        picture,
        *_equations(system),
    ]
    return "\n\n".join([*parts, *_worked_example(system, model)])


def save_diagram(id: str, path: Path) -> None:
    system, model = find_system(id), make_model(id)
    pose = pose_of(
        system.equations, tuple(model.values.tolist()), _pose(system, model).tolist(), [0.0] * len(model.effort_limits)
    )
    with buffered(path) as file:
        Image.fromarray(Painter(system.scene(), DIAGRAM_SIZE).diagram(pose)).save(file)


def _tasks(system: System) -> Iterator[str]:
    yield "## Tasks"
    tasks = {name: kind(system.equations) for name, kind in system.tasks.items()}
    for position, (name, task) in enumerate(tasks.items()):
        labels = feature_labels(task)
        defaults = default_features(task)
        yield f"### `{name}` (default)" if position == 0 else f"### `{name}`"
        if summary := type(task).__doc__:
            yield inspect.cleandoc(summary)
        yield "\n".join(
            [
                f"- Duration {task.duration:g} s, tolerance {task.tolerance:g}.",
                f"- Cost weights: {', '.join(f'`{term}` {weight:g}' for term, weight in task.cost_weights.items())}.",
                f"- Default observation: {_names(label for name in defaults for label in labels[name])}.",
                f"- Other features: {_names(name for name in labels if name not in defaults)}.",
            ]
        )


def _parameters(system: System) -> Iterator[str]:
    symbols = system.equations.REFERENCE["symbols"]
    yield "## Parameters"
    rows = [
        (
            f"`{name}`",
            _cell(symbols.get(name, "")),
            f"{default:.10g}",
            _cell(unit),
            sign + ("" if maximum is None else f", at most {maximum:g}"),
        )
        for name, default, unit, sign, maximum, _ in system.equations.PARAMETERS
    ]
    yield tabulate(rows, ("parameter", "symbol", "default", "unit", "allowed"), "github", disable_numparse=True)


def _inputs(system: System, model: Model) -> Iterator[str]:
    equations = system.equations
    if equations.INPUTS:
        limits = inputs_among(equations, model.effort_limits.tolist())
        rows = [
            (f"`{name}`", _cell(equations.REFERENCE["symbols"].get(name, "")), f"±{limit:.4g}", _cell(unit))
            for (name, unit, _), limit in zip(equations.INPUTS, limits, strict=True)
        ]
        yield "## Inputs"
        yield tabulate(rows, ("input", "symbol", "limit", "unit"), "github", disable_numparse=True)


def _equations(system: System) -> Iterator[str]:
    reference, joints = system.equations.REFERENCE, system.equations.JOINTS
    coordinates = ", ".join(
        f"{_cell(reference['symbols'][joint.coordinate])} = `{joint.coordinate}`" for joint in joints
    )
    letter = _cell(reference["mass_letter"])
    yield (
        f"{letter}(q) q̈ + C(q, q̇) q̇ + G(q) + B q̇ = τ, where q is ({coordinates}). C comes from the Christoffel "
        f"symbols of {letter}, and B holds the damping on its diagonal."
    )
    if "Applied forces" in reference["sections"]:
        yield "The applied forces Q add to τ."
    if "A" in reference["sections"]["Lagrangian"]:
        yield "C also holds the gyroscopic terms of A, the part of the Lagrangian that is linear in the rates."
    for title, entries in reference["sections"].items():
        yield f"### {title}"
        yield "\n".join(f"- {_cell(left)} = {_cell(right)}" for left, right in entries.items())


def _worked_example(system: System, model: Model) -> Iterator[str]:
    q = _pose(system, model)
    qd = 0.5 * (-0.5) ** np.arange(len(q))
    tau = np.array(on_all_joints(system.equations, list(0.25 * model.effort_limits)))
    values = {
        "q": q,
        "q̇": qd,
        "τ": tau,
        system.equations.REFERENCE["mass_letter"]: model.mass_matrix(q),
        "C": model.coriolis_matrix(q, qd),
        "G": model.gravity_forces(q),
        "q̈": model.forward_dynamics(q, qd, tau),
        "T": model.energy(q, qd) - model.energy(q, 0 * qd),
        "V": model.energy(q, 0 * qd),
        "tip": model.tip_position(q),
    }
    yield "### Worked example"
    yield "Given q, q̇ and τ, at the default parameters and in SI units:"
    yield "\n".join(f"    {line}" for name, value in values.items() for line in _lines(name, value))


def _lines(name: str, value: Any) -> Iterator[str]:
    for index, row in enumerate(np.atleast_2d(value) + 0.0):
        padding = " " * (4 - len(name.replace("\N{COMBINING DOT ABOVE}", "").replace("\N{COMBINING DIAERESIS}", "")))
        yield (f"{name}{padding}=" if index == 0 else " " * 5) + "".join(f"{entry:13.6g}" for entry in row)


def _pose(system: System, model: Model) -> Floats:
    low, high = np.array(system.equations.joint_ranges(model.p), float).T
    return np.array(system.scene.diagram_pose or (0.4 * low + 0.6 * high).round(2))


def _names(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _cell(text: str) -> str:
    """Text that stays text in Markdown."""
    return re.sub(r"([\\`*|<>&]|(?<!\w)_|\](?=\())", r"\\\1", " ".join(text.split()))
