"""Plays seeded episodes, one alone or several in a batch, and records them."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from lagrange_envs.evaluation.metrics import measure
from lagrange_envs.evaluation.report import Trajectory
from lagrange_envs.runtime.model import Floats
from lagrange_envs.specs import wrapper_names

MOST_STEPS = 10**6


class Played(NamedTuple):
    episode: dict[str, Any]
    """The seed, the parameters and each metric."""
    trajectory: Trajectory | None
    seconds: list[float]
    """The time of each decision, if the episode was played alone."""


def make_env(spec: EnvSpec, options: Mapping[str, Any], count: int = 1) -> Any:
    """A single env in any wrappers of its id, or a batch of `count`. Its episodes reach their verdicts."""
    if options.get("max_episode_steps") is not None:
        raise ValueError("An episode that max_episode_steps cuts short gets no verdict: set duration instead.")
    asked = {**spec.kwargs, **options}.get("extra_info") or ()
    options = {**options, "extra_info": [*([asked] if isinstance(asked, str) else asked), "effort"]}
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


def play(
    spec: EnvSpec, options: Mapping[str, Any], build: Callable[[Any], Any], seeds: range, keep: bool
) -> list[Played]:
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
    model, states, efforts, rewards, seconds = bare.model, [bare.state], [], [], []
    times = bare.dt * np.arange(bare.options.steps_in(bare.options.duration) + 1)
    drawn = np.array(list(bare.drawn.values())).reshape(len(bare.drawn), count).T
    goals = bare.goal_at(times)
    lengths, solved, terminated = np.zeros(count, int), np.zeros(count, bool), np.zeros(count, bool)
    # An env of a batch that ends early starts another episode, which is ignored.
    while not lengths.all():
        began = time.perf_counter()
        action = controller(observation)
        seconds.append(time.perf_counter() - began)
        observation, reward, failed, truncated, info = env.step(action)
        states.append(bare.state)
        efforts.append(info["effort"])
        rewards.append(reward)
        if spec.additional_wrappers:
            _check_wrapped_step(spec, round(bare.time / bare.dt) - len(rewards), truncated, info)
        ended = (lengths == 0) & (failed | truncated)
        lengths[ended] = len(rewards)
        solved |= ended & info.get("is_success", False)
        terminated |= ended & failed

    played, weights = [], bare.options.cost_weights
    all_states, all_efforts, all_rewards = (_by_env(steps, count) for steps in (states, efforts, rewards))
    for index, (seed, length) in enumerate(zip(seeds, lengths, strict=True)):
        trajectory = Trajectory(
            times[: length + 1],
            all_states[index, : length + 1],
            all_efforts[index, :length],
            all_rewards[index, :length, 0],
            None if goals is None else goals.reshape(count, -1, 2)[index, : length + 1],
        )
        p = model.equations.Params(*np.broadcast_to(model.values, (count, len(model.params)))[index].tolist())
        steps_lost = len(times) - 1 - length if terminated[index] else None
        episode: dict[str, Any] = {"seed": seed, "solved": bool(solved[index]), "terminated": bool(terminated[index])}
        episode |= measure(bare.task.definition, p, weights, trajectory, steps_lost, drawn[index]) | {"params": p._asdict()}
        played.append(Played(episode, trajectory if keep else None, seconds if count == 1 else []))
    env.close()
    return played


def _check_wrapped_step(spec: EnvSpec, skipped: int, truncated: bool, info: Mapping[str, Any]) -> None:
    """The metrics need every time step, and the verdict."""
    if skipped:
        raise ValueError(f"Cannot evaluate {spec.id}: a step of its wrappers ({wrapper_names(spec)}) is not one dt.")
    if truncated and "is_success" not in info:
        raise ValueError(
            f"Cannot evaluate {spec.id}: its wrappers ({wrapper_names(spec)}) cut an episode short of its verdict. "
            "Set duration instead."
        )


def _by_env(steps: list[Any], count: int) -> Floats:
    """(envs, steps, k) from each step's values."""
    return np.reshape(steps, (len(steps), count, -1)).swapaxes(0, 1)
