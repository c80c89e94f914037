"""Plays seeded episodes, one alone or several in a batch, and records them."""

import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from lagrange_envs.evaluation.metrics import measure
from lagrange_envs.evaluation.report import Trajectory
from lagrange_envs.physics.model import Floats


class Played(NamedTuple):
    episode: dict[str, Any]
    """The seed, the parameters and each metric."""
    trajectory: Trajectory | None
    seconds: list[float]
    """The time of each decision, if the episode was played alone."""


def make_env(spec: EnvSpec, options: Mapping[str, Any], count: int = 1) -> Any:
    """A single env, or a batch of `count`, whose steps report their efforts."""
    asked = options.get("extra_info") or ()
    options = {**options, "extra_info": [*([asked] if isinstance(asked, str) else asked), "effort"]}
    return (gymnasium.make(spec, **options) if count == 1 else gymnasium.make_vec(spec, count, **options)).unwrapped


def play(
    spec: EnvSpec, options: Mapping[str, Any], build: Callable[[Any], Any], seeds: range, keep: bool
) -> list[Played]:
    count = len(seeds)
    env = make_env(spec, options, count)
    controller = build(env)
    if not callable(controller):
        raise ValueError(f"The factory must return a controller to call on observations, not {controller!r:.60}.")
    reset = getattr(controller, "reset", lambda: None)
    if count == 1:  # one decision off the clock, so that compiling is not timed
        observation, _ = env.reset(seed=seeds[0])
        reset()
        controller(observation)

    observation, _ = env.reset(seed=seeds[0])
    reset()
    model, states, efforts, rewards, seconds = env.model, [env.state], [], [], []
    times = env.dt * np.arange(env.options.steps_in(env.options.duration) + 1)
    goals = env.goal_at(times)
    lengths, solved, terminated = np.zeros(count, int), np.zeros(count, bool), np.zeros(count, bool)
    # An env of a batch that ends early starts another episode, which is ignored.
    while not lengths.all():
        began = time.perf_counter()
        action = controller(observation)
        seconds.append(time.perf_counter() - began)
        observation, reward, failed, truncated, info = env.step(action)
        states.append(env.state)
        efforts.append(info["effort"])
        rewards.append(reward)
        if "is_success" in info:
            ended = (lengths == 0) & (failed | truncated)
            lengths[ended] = len(rewards)
            solved |= ended & info["is_success"]
            terminated |= ended & failed

    played, weights = [], env.options.cost_weights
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
        episode |= measure(env.simulation.task, p, weights, trajectory, steps_lost) | {"params": p._asdict()}
        played.append(Played(episode, trajectory if keep else None, seconds if count == 1 else []))
    env.close()
    return played


def _by_env(steps: list[Any], count: int) -> Floats:
    """(envs, steps, k) from each step's values."""
    return np.reshape(steps, (len(steps), count, -1)).swapaxes(0, 1)
