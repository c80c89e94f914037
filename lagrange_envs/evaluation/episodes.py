"""Plays seeded episodes, one alone or several in a batch, and records them."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from lagrange_envs.evaluation.metrics import Tally
from lagrange_envs.evaluation.report import Trajectory
from lagrange_envs.runtime.model import Floats
from lagrange_envs.specs import wrapper_names

MOST_STEPS = 10**6


class Played(NamedTuple):
    episodes: list[dict[str, Any]]
    """Each one's seed, metrics and parameters, and what its task drew."""
    trajectories: list[Trajectory]
    """If they were kept."""
    seconds: list[float]
    """The time of each decision, if the episode was played alone."""


def make_env(spec: EnvSpec, options: Mapping[str, Any], count: int = 1) -> Any:
    """A single env in any wrappers of its id, or a batch of `count`. Its episodes reach their verdicts."""
    if options.get("max_episode_steps") is not None:
        raise ValueError("An episode that max_episode_steps cuts short gets no verdict: set duration instead.")
    env: Any = gymnasium.make(spec, **options) if count == 1 else gymnasium.make_vec(spec, count, **options)
    steps = env.unwrapped.options.steps_in(env.unwrapped.options.duration)
    if spec.max_episode_steps is not None and spec.max_episode_steps < steps:
        raise ValueError(
            f"{spec.id} is registered with max_episode_steps={spec.max_episode_steps}, which cuts its episodes short "
            f"of a verdict: set duration to {spec.max_episode_steps * env.unwrapped.dt:g} or less."
        )
    if steps > MOST_STEPS:
        raise ValueError(f"An episode that is evaluated needs a duration of at most {MOST_STEPS:,} steps.")
    return env if spec.additional_wrappers else env.unwrapped


def play(spec: EnvSpec, options: Mapping[str, Any], build: Callable[[Any], Any], seeds: range, keep: bool) -> Played:
    count = len(seeds)
    env = make_env(spec, options, count)
    bare, controller = env.unwrapped, build(env)
    if not callable(controller):
        raise ValueError(f"The factory must return a controller to call on observations, not {controller!r:.60}.")
    reset = getattr(controller, "reset", lambda: None)
    if count == 1:  # one decision off the clock, so that compiling is not timed
        observation, _ = env.reset(seed=seeds[0])
        reset()
        controller(observation)

    observation, _ = env.reset(seed=seeds[0])
    reset()
    tally, recording, seconds = Tally(bare.simulation), Recording(bare, count) if keep else None, []
    drawn = {"params": bare.model.params} | ({"drawn": bare.drawn} if bare.drawn else {})
    lengths, solved, terminated = np.zeros(count, int), np.zeros(count, bool), np.zeros(count, bool)
    # An env of a batch that ends early starts another episode, which is ignored.
    for steps in itertools.count(1):
        began = time.perf_counter()
        action = controller(observation)
        seconds.append(time.perf_counter() - began)
        observation, reward, failed, truncated, info = env.step(action)
        tally.add(reward)
        if recording:
            recording.add(reward)
        if spec.additional_wrappers:
            _check_wrapped_step(spec, bare, steps, truncated and not failed)
        if "is_success" in info or (count == 1 and failed):
            ended = (lengths == 0) & (failed | truncated)
            lengths[ended] = steps
            solved |= ended & info.get("is_success", False)
            terminated |= ended & failed
            if lengths.all():
                break
    env.close()

    columns: dict[str, Any] = {"seed": seeds, "solved": solved.tolist(), "terminated": terminated.tolist()}
    for name, values in tally.metrics(lengths, terminated).items():
        columns[name] = np.where(np.isnan(values), None, values).tolist()  # type: ignore[call-overload]
    for name, numbers in drawn.items():
        columns[name] = _rows({key: np.broadcast_to(value, count).tolist() for key, value in numbers.items()})
    return Played(_rows(columns), recording.trajectories(lengths) if recording else [], seconds if count == 1 else [])


class Recording:
    """Make it right after a reset, and call `add` after each step."""

    def __init__(self, env: Any, count: int) -> None:
        self._env, self._count = env, count
        self._times = env.dt * np.arange(env.options.steps_in(env.options.duration) + 1)
        self._goals = env.goal_at(self._times)
        self._states, self._efforts, self._rewards = [env.state], list[Floats](), list[Any]()

    def add(self, reward: Any) -> None:
        self._states.append(self._env.state)
        self._efforts.append(self._env.effort)
        self._rewards.append(reward)

    def trajectories(self, lengths: Iterable[int]) -> list[Trajectory]:
        states, efforts, rewards = (
            np.reshape(steps, (len(steps), self._count, -1)) for steps in (self._states, self._efforts, self._rewards)
        )
        goals = None if self._goals is None else self._goals.reshape(self._count, -1, 2)
        return [
            Trajectory(
                self._times[: length + 1],
                states[: length + 1, env],
                efforts[:length, env],
                rewards[:length, env, 0],
                None if goals is None else goals[env, : length + 1],
            )
            for env, length in enumerate(lengths)
        ]


def _rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _check_wrapped_step(spec: EnvSpec, env: Any, steps: int, truncated: bool) -> None:
    """The metrics need every time step, and the verdict."""
    if round(env.time / env.dt) != steps:
        raise ValueError(f"Cannot evaluate {spec.id}: a step of its wrappers ({wrapper_names(spec)}) is not one dt.")
    if truncated and steps < env.options.steps_in(env.options.duration):
        raise ValueError(
            f"Cannot evaluate {spec.id}: its wrappers ({wrapper_names(spec)}) cut an episode short of its verdict. "
            "Set duration instead."
        )
