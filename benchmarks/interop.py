"""Times the model and the env in JAX, PyTorch and numba, and rewrites the tables of docs/interop.md.

`taskset -c 0 python -m benchmarks.interop`. MJX takes minutes to compile; `--without-mjx` leaves its table as it is.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import torch
from tabulate import tabulate

from benchmarks.mujoco_models import mujoco_model
from benchmarks.speed.timing import in_turns, timer
from docs.sections import replace_section
from lagrange_envs import make_functional, make_model

SYSTEMS = {"cart": "CartPendulum-v0", "arm": "RPRArm-v0", "excavator": "Excavator-v0"}
FREE = {"cart": {}, "arm": {"slide_min": -1e5, "slide_max": 1e5}}
COMPILING = """
import time, jax, jax.numpy as jnp, lagrange_envs
model = lagrange_envs.make_model({id!r})
n, m = model.sizes
state, efforts = jnp.zeros((1024, 2 * n)), jnp.zeros((1024, 16, m))
start = time.perf_counter()
loss = lambda efforts: (model.using("jax").rollout(state, efforts) ** 2).sum()
jax.block_until_ready([jax.jit(loss)(efforts), jax.jit(jax.grad(loss))(efforts)])
print(time.perf_counter() - start)
"""


def waited(function, *arguments):
    return timer(lambda _: jax.block_until_ready(function(*arguments)))


def env_row(name, count, precision, steps=200):
    """Under random actions. The scan keeps each step's reward, as a learner would."""
    native = gym.make_vec(SYSTEMS[name], count, precision=precision)
    actions = np.random.default_rng(0).uniform(-1, 1, (steps, *native.action_space.shape)).astype(precision)

    def step(carry, action):
        state, observation, reward, *_ = env.step(carry[0], action)
        return (state, observation), reward

    def play_native(_):
        native.reset(seed=0)
        for action in actions:
            native.step(action)

    def play_torch(_):
        state, _ = eager.reset(0)
        for action in torch.from_numpy(actions):
            state = eager.step(state, action)[0]

    with jax.enable_x64(precision == "float64"):
        env, eager = (make_functional(SYSTEMS[name], count, each, precision=precision) for each in ("jax", "torch"))
        scan = jax.jit(lambda actions: jax.lax.scan(step, env.reset(0), actions))
        times = in_turns(
            {"native": timer(play_native), "jax": waited(scan, jnp.asarray(actions)), "torch": timer(play_torch)}
        )
    shares = (f"{times['native'].seconds / times[each].seconds:.0%}" for each in ("jax", "torch"))
    return [f"{count:,} {name}s, {precision}", times["native"].each_of(steps), *shares]


def problem(model, count, steps):
    random, (low, high) = np.random.default_rng(0), model.joint_limits.clip(-1, 1).T
    state = np.hstack([random.uniform(low, high, (count, len(low))), random.uniform(-1, 1, (count, len(low)))])
    return np.float32(state), np.float32(random.uniform(-1, 1, (count, steps, model.sizes[1])) * model.effort_limits)


def jax_timers(rollout, state, efforts):
    def loss(state, efforts):
        return (rollout(state, efforts) ** 2).sum()

    return [waited(jax.jit(each), jnp.asarray(state), jnp.asarray(efforts)) for each in (loss, jax.grad(loss, (0, 1)))]


def gradient_row(name, count, steps):
    model = make_model(SYSTEMS[name])
    arrays = problem(model, count, steps)
    plain, tracked = ([torch.tensor(each, requires_grad=flag) for each in arrays] for flag in (False, True))

    def loss(tensors):
        return (model.using("torch").rollout(*tensors) ** 2).sum()

    timers = [*jax_timers(model.using("jax").rollout, *arrays), timer(lambda _: loss(plain))]
    times = list(in_turns(dict(enumerate([*timers, timer(lambda _: loss(tracked).backward())]))).values())
    cells = [
        (forward.each_of(count * steps), f"{both.seconds / forward.seconds:.1f}x")
        for forward, both in (times[:2], times[2:])
    ]
    return [f"{name}, {count:,} of {steps} steps", *cells[0], *cells[1]]


def mjx_row(name, count=1024, steps=16):
    """With the same bodies, RK4 and substeps, and no stops."""
    from mujoco import mjx

    model = make_model(SYSTEMS[name], FREE[name])
    twin = mujoco_model(SYSTEMS[name], model.params, model.dt / model.substeps)
    twin.jnt_limited[:] = False
    twin, n = mjx.put_model(twin), model.sizes[0]

    def step(data, effort):
        data = jax.lax.scan(
            lambda data, _: (mjx.step(twin, data), None), data.replace(ctrl=effort), length=model.substeps
        )[0]
        return data, jnp.concatenate([data.qpos, data.qvel])

    def theirs(state, efforts):
        return jax.lax.scan(step, mjx.make_data(twin).replace(qpos=state[:n], qvel=state[n:]), efforts)[1]

    arrays = problem(make_model(SYSTEMS[name]), count, steps)
    timers = [*jax_timers(model.using("jax").rollout, *arrays), *jax_timers(jax.vmap(theirs), *arrays)]
    ours, ours_both, other, other_both = in_turns(dict(enumerate(timers)), rounds=3).values()
    cells = [
        (slow.each_of(count * steps), f"{slow.seconds / fast.seconds:.0f}x")
        for fast, slow in ((ours, other), (ours_both, other_both))
    ]
    return [name, *cells[0], *cells[1]]


def compiling_row(name):
    """In a new process. The first run fills the cache."""
    command = [sys.executable, "-c", COMPILING.format(id=SYSTEMS[name])]
    return [name, f"{[float(subprocess.check_output(command)) for _ in range(2)][1]:.2f} s"]


def publish(section, headers, rows):
    text = tabulate(rows, headers, "github", disable_numparse=True)
    print(text, flush=True)
    replace_section(Path(__file__).parents[1] / "docs/interop.md", section, text)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--without-mjx", action="store_true")
    without_mjx = parser.parse_args().without_mjx
    cases = [
        ("cart", 64, "float32"),
        *((name, 4096, each) for name in ("cart", "arm") for each in ("float32", "float64")),
    ]
    publish("env", ("envs", "`gym.make_vec`'s step", "in `lax.scan`", "in torch"), [env_row(*case) for case in cases])
    sizes = [*((name, 1024, 16) for name in SYSTEMS), ("cart", 1, 500), ("arm", 64, 200)]
    headers = ("rollout", "JAX, each env's step", "with the gradient", "torch, each env's step", "with the gradient")
    publish("gradients", headers, [gradient_row(*size) for size in sizes])
    publish("compiling", ("system", "first rollout and gradient"), [compiling_row(name) for name in SYSTEMS])
    if not without_mjx:
        publish(
            "mjx",
            ("system", "MJX, each env's step", "ours is quicker by", "with the gradient", "ours is quicker by"),
            [mjx_row(name) for name in FREE],
        )
