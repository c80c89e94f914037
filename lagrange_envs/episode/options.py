"""An env's keywords, validated once into a frozen configuration."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from lagrange_envs.episode.distributions import Draw
from lagrange_envs.episode.realism import parse_delay, parse_push, parse_randomize, parse_start
from lagrange_envs.episode.reference import parse_reference
from lagrange_envs.errors import (
    UnknownOption,
    check_choice,
    check_integer,
    check_mapping,
    check_number,
    check_pair,
    suggestion,
)
from lagrange_envs.names import resolve
from lagrange_envs.physics.equations import effort_count, state_names
from lagrange_envs.physics.parameters import default_values
from lagrange_envs.physics.substeps import check_timing
from lagrange_envs.plain import FrozenDict, as_plain
from lagrange_envs.system import System
from lagrange_envs.tasks import Task

REWARDS = ("dense", "sparse", "quadratic")
OBSERVATIONS = ("features", "state", "goal_dict", "pixels")
ACTIONS = ("normalized", "effort", "discrete", "position", "velocity")
EXTRA_INFO = ("effort", "cost_terms", "residuals", "params", "margin", "within_tolerance", "is_success")
PRECISIONS = ("float64", "float32")
RENDER_MODES = ("rgb_array", "human")
AUTORESET_MODES = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name.lower())}
CHANGEABLE = ("randomize", "start", "sensor_noise", "action_noise", "push", "cost_weights")
BATCH_ONLY = ("autoreset_mode", "threads", "max_episode_steps")

MAX_ENVS, MAX_THREADS, MAX_HISTORY, MAX_ACTIONS = 2**24, 256, 1000, 2**24
MIN_SIDE, MAX_SIDE = 16, 4096
MAX_BUFFER_GIB = 16


@dataclass(frozen=True)
class Options:
    """docs/options.md describes each. Every value here is also a valid keyword, and no caller's object."""

    task: str
    duration: float
    scenario: str | None = None
    dt: float = 0.02
    substeps: int | None = None
    precision: str = "float64"
    reward: str | Callable[..., Any] = "dense"
    cost_weights: Mapping[str, float] = field(default_factory=dict)
    observation: str | tuple[str, ...] | Mapping[str, tuple[str, ...]] = "features"
    history: int = 1
    reference: Mapping[str, Any] | None = None
    action: str = "normalized"
    action_levels: int | None = None
    randomize: Mapping[str, Draw] = field(default_factory=dict)
    start: Mapping[str, Draw] = field(default_factory=dict)
    sensor_noise: Mapping[str, float] = field(default_factory=dict)
    action_noise: float = 0.0
    action_delay: int | tuple[int, int] = 0
    push: Mapping[str, Any] | None = None
    extra_info: tuple[str, ...] = ()
    render_mode: str | None = None
    render_size: tuple[int, int] = (600, 400)
    autoreset_mode: AutoresetMode = AutoresetMode.NEXT_STEP
    threads: int = 1
    max_episode_steps: int | None = None

    @property
    def delays(self) -> tuple[int, int]:
        """The shortest and the longest, in steps."""
        return self.action_delay if isinstance(self.action_delay, tuple) else (self.action_delay, self.action_delay)

    def steps_in(self, seconds: float) -> float:
        """The fewest whole steps that cover a time, which may be infinite."""
        return float(np.ceil(seconds / self.dt * (1 - 1e-12)))


OPTION_NAMES = ("params", *(entry.name for entry in fields(Options)))


def split_keywords(system: System, keywords: Mapping[str, Any], batched: bool) -> tuple[Options, Any]:
    """The options and the `params`, with those of any scenario in place of the keywords that are not given."""
    given = dict(keywords)
    if given.get("scenario") is not None:
        given = {**system.scenarios[check_choice("scenario", given["scenario"], system.scenarios)], **given}
    params = given.pop("params", None)
    return _parse_options(system, given, batched), params


def _parse_options(system: System, given: Mapping[str, Any], batched: bool) -> Options:
    """Raises ValueError, naming the option and its valid choices. None stands for an option's default."""
    if not effort_count(system.equations):
        raise ValueError(
            f"{system.name} has no driven joint and no input, so an env would have no action. "
            "Give a joint a max_effort, or simulate it with lagrange_envs.make_model."
        )
    for name in given:
        if name not in OPTION_NAMES:
            raise UnknownOption(f"Got an unexpected keyword argument {name!r}. {suggestion(name, OPTION_NAMES)}")
        if name in BATCH_ONLY and not batched:
            raise ValueError(f"{name} is for batches only: use gym.make_vec.")
    given = {name: value for name, value in given.items() if value is not None}
    name = system.task_name(given.get("task", next(iter(system.tasks))))
    task = system.task(name)
    frame = (84, 84) if _is(given.get("observation"), "pixels") else Options.render_size
    defaults: dict[str, Any] = {"task": name, "duration": task.duration, "render_size": frame}
    raw = Options(**defaults | given)

    dt, substeps = check_timing(raw.dt, raw.substeps)
    action = check_choice("action", raw.action, ACTIONS)
    weights = check_mapping("cost_weights", raw.cost_weights, task.cost_weights)
    noise = check_mapping("sensor_noise", raw.sensor_noise, state_names(system.equations))
    options = Options(
        task=name,
        duration=check_number("duration", raw.duration, dt, math.inf),
        scenario=raw.scenario,
        dt=dt,
        substeps=substeps,
        precision=check_choice("precision", raw.precision, PRECISIONS),
        reward=_reward(raw.reward),
        cost_weights=_numbers("cost_weights", {**task.cost_weights, **weights}),
        observation=_observation(raw.observation),
        history=check_integer("history", raw.history, 1, MAX_HISTORY),
        reference=parse_reference(raw.reference, dt),
        action=action,
        action_levels=_action_levels(raw.action_levels, action, effort_count(system.equations)),
        randomize=parse_randomize(raw.randomize, system.equations),
        start=parse_start(raw.start, system.equations),
        sensor_noise=_numbers("sensor_noise", noise),
        action_noise=check_number("action_noise", raw.action_noise),
        action_delay=parse_delay(raw.action_delay),
        push=parse_push(raw.push, dt),
        extra_info=tuple(check_choice("extra_info", key, EXTRA_INFO) for key in _names("extra_info", raw.extra_info)),
        render_mode=None if raw.render_mode is None else check_choice("render_mode", raw.render_mode, RENDER_MODES),
        render_size=_render_size(raw.render_size),
        autoreset_mode=_autoreset_mode(raw.autoreset_mode) if batched else AutoresetMode.DISABLED,
        threads=check_integer("threads", raw.threads, 1, MAX_THREADS),
        max_episode_steps=_step_limit(raw.max_episode_steps),
    )
    _check_combination(options, task)
    return options


def changed_options(system: System, options: Options, changes: Mapping[str, Any]) -> Options:
    """Each changed option is replaced whole, as if the env had been built with it."""
    for name in changes:
        check_choice("option for set_options", name, CHANGEABLE)
    return _parse_options(system, vars(options) | dict(changes), batched=True)


def check_size(options: Options, count: int, driven: int, observed: int) -> None:
    """The buffers that grow with both the batch and an option. `observed` counts an observation's components."""
    sizes = {
        "render_size": 3 * math.prod(options.render_size) if options.observation == "pixels" else 0,
        "action_delay": 8 * driven * options.delays[1],
        "history": 8 * observed if options.history > 1 else 0,
    }
    for what, size in sizes.items():
        if count * size > MAX_BUFFER_GIB * 2**30:
            raise ValueError(f"num_envs and {what} may need {MAX_BUFFER_GIB} GiB at most together: lower one of them.")


def _check_combination(options: Options, task: Task) -> None:
    if options.action in ("position", "velocity") and task.equations.INPUTS:
        raise ValueError(
            f"action={options.action!r} needs a servo, which commands joints' efforts, not inputs such as "
            f"{task.equations.INPUTS[0].name!r}. Valid choices: normalized, effort, discrete."
        )
    if options.observation == "goal_dict":
        if not task.has_goal_mode:
            raise ValueError(
                f"observation='goal_dict' needs a fixed goal and a 'distance' cost, unlike {options.task!r}. "
                "Valid choices: features, state, pixels, or feature names."
            )
        if callable(options.reward):
            raise ValueError(f"observation='goal_dict' takes no reward function. Valid choices: {', '.join(REWARDS)}.")
        for name, weight in options.cost_weights.items():
            if name != "distance" and weight != task.cost_weights[name]:
                raise ValueError(
                    f"With observation='goal_dict' rewards depend on the goals alone, so cost_weights[{name!r}] "
                    "would do nothing. Valid choices: distance."
                )
    if options.observation == "pixels" and any(options.sensor_noise.values()):
        raise ValueError("sensor_noise does not act on observation='pixels'. Valid choices: any other observation.")
    if options.observation == "pixels" and options.history > 1:
        raise ValueError("history is for vector observations. Stack pixels with Gymnasium's FrameStackObservation.")
    if options.reference and not task.goal_moves:
        raise ValueError(f"reference needs a task with a moving goal, unlike {options.task!r}.")
    if options.reward == "quadratic" and type(task).limits is not Task.limits:
        if options.observation == "goal_dict":
            raise ValueError(
                "With observation='goal_dict' rewards depend on the goals alone, so reward='quadratic' could not "
                "charge for passing the task's limits, and ending early would pay. Valid choices: dense, sparse."
            )
        bounds = task.residual_bounds(task.equations.Params(*default_values(task.equations)))
        if missing := [name for name, weight in options.cost_weights.items() if weight and name not in bounds]:
            raise ValueError(
                f"reward='quadratic' needs the task's residual_bounds of {', '.join(missing)}, or ending early "
                "could pay. Valid choices: dense, sparse."
            )
        if options.duration == math.inf:
            raise ValueError(
                "reward='quadratic' charges termination for the time left, so it needs a finite duration. "
                "Valid choices with duration=inf: dense, sparse."
            )


def _is(value: Any, text: str) -> bool:
    return isinstance(value, str) and value == text


def _numbers(what: str, values: Mapping[str, Any]) -> dict[str, float]:
    return FrozenDict({name: check_number(f"{what}[{name!r}]", value) for name, value in values.items()})


def _names(what: str, value: Any) -> tuple[str, ...]:
    names = [value] if isinstance(value, str) else as_plain(value)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError(f"{what} must be a list of names, not {value!r}.")
    return tuple(names)


def _reward(value: Any) -> str | Callable[..., Any]:
    if isinstance(value, str) and ":" in value:
        function = resolve("reward function", value)
        if not callable(function) or isinstance(function, type):
            raise ValueError(f"The reward {value!r} must name a function, not {function!r:.60}.")
        return function
    return value if callable(value) else check_choice("reward", value, REWARDS)


def _observation(value: Any) -> str | tuple[str, ...] | dict[str, tuple[str, ...]]:
    if isinstance(value, str):
        return check_choice("observation", value, OBSERVATIONS)
    if isinstance(value, Mapping):
        keys = _names("The keys of observation", list(value))
        groups = {key: _names(f"observation[{key!r}]", value[key]) for key in keys}
        if groups and all(groups.values()):
            return FrozenDict(groups)
    elif names := _names("observation", value):
        return names
    raise ValueError(f"observation must name at least one feature in each group, not {value!r}.")


def _action_levels(value: Any, action: str, joints: int) -> int | None:
    if action == "discrete":
        return check_integer("action_levels", 3 if value is None else value, 2, int(MAX_ACTIONS ** (1 / joints) + 1e-9))
    if value is not None:
        raise ValueError(f"action_levels needs action='discrete', not {action!r}.")
    return None


def _render_size(value: Any) -> tuple[int, int]:
    width, height = check_pair("render_size", value, "(width, height)")
    return (
        check_integer("render_size's width", width, MIN_SIDE, MAX_SIDE),
        check_integer("render_size's height", height, MIN_SIDE, MAX_SIDE),
    )


def _autoreset_mode(value: Any) -> AutoresetMode:
    return (
        value
        if isinstance(value, AutoresetMode)
        else AUTORESET_MODES[check_choice("autoreset_mode", value, AUTORESET_MODES)]
    )


def _step_limit(value: Any) -> int | None:
    """As in `gym.make`, −1 means no limit."""
    if value is None or (isinstance(value, int) and value == -1):
        return None
    return check_integer("max_episode_steps", value, 1, 2**52)
