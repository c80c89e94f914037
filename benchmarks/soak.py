"""Steps every task for a long time under wide randomisation, and checks each step: `python -m benchmarks.soak`."""

import argparse
import resource

import gymnasium as gym
import numpy as np
from tqdm import trange

from lagrange_envs.registry import find_system

SHARES = {"CartPendulum-v0": 0.6, "RPRArm-v0": 0.3, "Excavator-v0": 0.09, "MiniExcavator-v0": 0.01}
COUNT = 4096


def wide_ranges(id: str) -> dict[str, tuple[float, float]]:
    """Half to twice each default, apart from angles and stops, which move by 0.2, and defaults of zero."""
    ranges = {}
    for name, default, *_ in find_system(id).equations.PARAMETERS:
        if name.endswith(("_min", "_max", "_angle", "_height")):
            ranges[name] = default - 0.2, default + 0.2
        else:
            ranges[name] = (default / 2, default * 2) if default else (0, 0.05)
    special = {"soil_cohesion": (0, 45e3), "payload_mass": (0, 2), "slide_angle": (-np.pi, np.pi)}
    special |= {"efficiency": (0.4, 0.9)}
    return ranges | {name: value for name, value in special.items() if name in ranges}


def soak(id: str, task: str, steps: int) -> str:
    """Half of the envs act at random, and half bang-bang, each switching at its own pace."""
    env = gym.make_vec(id, COUNT, task=task, randomize=wide_ranges(id), action_noise=0.05)
    env.reset(seed=0)
    rng, space = np.random.default_rng(0), env.single_observation_space
    shape, equations, peaks = env.action_space.shape, env.model.equations, []
    periods, phases = rng.integers(2, 200, shape), rng.uniform(0, 2, shape)
    for step in trange(steps, desc=f"{id} {task}", disable=None):
        actions = np.sign((step / periods + phases) % 2 - 1)
        actions[::2] = rng.uniform(-1, 1, actions[::2].shape)
        observations, rewards, *_ = env.step(actions)
        assert ((space.low <= observations) & (observations <= space.high)).all() and np.isfinite(rewards).all()
        ranges = equations.joint_ranges(equations.Params(*env.unwrapped.simulation.parameter_values().T))
        for joint, q, (low, high) in zip(equations.JOINTS, env.state.T, ranges, strict=False):
            assert not joint.has_stops or ((low <= q) & (q <= high)).all()
        if step in (steps // 10, steps - 1):
            peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
    return f"{id} {task}: {steps * COUNT:,} steps; peak memory {peaks[0]} MiB after a tenth, {peaks[-1]} MiB at the end"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=float, default=1e9)
    total = parser.parse_args().steps
    for id, share in SHARES.items():
        tasks = find_system(id).tasks
        for task in tasks:
            print(soak(id, task, int(np.ceil(total * share / len(tasks) / COUNT))), flush=True)
