"""What is timed: ours and the peers, each stepped with varied actions and with its resets included."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import lagrange_envs
from benchmarks.mujoco_models import mujoco_model, mujoco_xml
from benchmarks.speed.timing import Timer, timer

CART, ARM, EXCAVATOR = "CartPendulum-v0", "RPRArm-v0", "Excavator-v0"


def action_cycle(space: gym.Space, count: int) -> list[Any]:
    """Random actions to go round. A long cycle for a huge batch would only time the memory that holds it."""
    space.seed(0)
    return [space.sample() for _ in range(61 if count < 100_000 else 13)]


def single(id: str, **options: Any) -> Timer:
    env = gym.make(id, **options)
    env.reset(seed=0)
    actions = action_cycle(env.action_space, 1)

    def step(index: int) -> None:
        _, _, terminated, truncated, _ = env.step(actions[index % 61])
        if terminated or truncated:
            env.reset()

    return timer(step)


def settled_batch(id: str, count: int, settle: int = 400, **options: Any) -> tuple[Any, list[Any]]:
    """One of our batches with its envs at all stages of their episodes, as in a long run, and its actions."""
    env = gym.make_vec(id, count, **options)
    env.reset(seed=0)
    actions = action_cycle(env.action_space, count)
    stages = np.random.default_rng(0).integers(0, 20, count)
    for index in range(settle):
        env.step(actions[index % len(actions)])
        if index % 20 == 0:
            env.reset(options={"reset_mask": stages == index // 20})
    return env, actions


def stepping(env: Any, actions: list[Any]) -> Timer:
    return timer(lambda index: env.step(actions[index % len(actions)]))


def batch(id: str, count: int, **options: Any) -> Timer:
    return stepping(*settled_batch(id, count, **options))


def gymnasium_batch(count: int) -> Timer:
    env = gym.make_vec("CartPole-v1", count)
    env.reset(seed=0)
    return stepping(env, action_cycle(env.action_space, count))


def envpool_batch(count: int, threads: int) -> Timer:
    import envpool

    env = envpool.make_gymnasium("CartPole-v1", num_envs=count, num_threads=threads)
    env.reset()
    return stepping(env, list(np.random.default_rng(0).integers(0, 2, (61, count), np.int32)))


def gymnax_batch(python: str, count: int, scan: bool) -> Timer:
    """In a process of its own, which ends when the timer is dropped."""
    command = [python, str(Path(__file__).with_name("gymnax_worker.py")), str(count), str(int(scan))]
    worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(repeats: int) -> float:
        assert worker.stdin and worker.stdout
        print(repeats, file=worker.stdin, flush=True)
        return float(worker.stdout.readline())

    return run


def mujoco_batch(id: str, count: int) -> Timer:
    """One control period for each env, from the states that our batch is in."""
    import mujoco.rollout

    env, actions = settled_batch(id, count)
    model = env.model
    twin = mujoco_model(id, model.params, model.dt / model.substeps)
    data, states = mujoco.MjData(twin), np.c_[np.zeros(count), env.state]
    controls = [(action * model.effort_limits)[:, None].repeat(model.substeps, axis=1) for action in actions]

    def step(index: int) -> None:
        states[:] = mujoco.rollout.rollout(twin, data, states, controls[index % len(controls)])[0][:, -1]

    return timer(step)


def sb3_batches(count: int) -> tuple[Timer, Timer]:
    from stable_baselines3.common.vec_env import DummyVecEnv

    from lagrange_envs.sb3 import make_vec_env

    timers = []
    for env in (make_vec_env(CART, count, seed=0), DummyVecEnv([lambda: gym.make("CartPole-v1")] * count)):
        env.reset()
        timers.append(stepping(env, action_cycle(gym.vector.utils.batch_space(env.action_space, count), count)))
    return timers[0], timers[1]


def rendering(id: str) -> Timer:
    """A step and a frame, so that every frame is new."""
    env = gym.make(id, render_mode="rgb_array")
    env.reset(seed=0)
    actions = action_cycle(env.action_space, 1)

    def step(index: int) -> None:
        if any(env.step(actions[index % len(actions)])[2:4]):
            env.reset()
        env.render()

    return timer(step)


def forward_dynamics(count: int) -> tuple[Timer, Timer]:
    """Ours and Pinocchio's on the excavator, after checking that they agree."""
    import pinocchio

    model = lagrange_envs.make_model(EXCAVATOR)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "excavator.xml")
        path.write_text(mujoco_xml(EXCAVATOR, model.params))
        twin = pinocchio.buildModelFromMJCF(str(path))
    twin.gravity.linear[:] = 0, -model.params["gravity"], 0
    data, aba = twin.createData(), pinocchio.aba
    q, qd, tau = np.random.default_rng(0).normal(size=(3, 4096, 3))
    rows = list(zip(q, qd, tau, strict=True))
    damping = model.equations.damping(model.p)
    np.testing.assert_allclose(aba(twin, data, q[0], qd[0], tau[0] - qd[0] * damping), model.forward_dynamics(*rows[0]))
    if count == 1:
        ours = timer(lambda index: model.forward_dynamics(*rows[index % 4096]))
        return ours, timer(lambda index: aba(twin, data, *rows[index % 4096]))
    ours = timer(lambda _: model.forward_dynamics(q[:count], qd[:count], tau[:count]))
    return ours, timer(lambda _: [aba(twin, data, a, b, c) for a, b, c in rows[:count]])


def new_process(code: str, cold: bool = False) -> Timer:
    def run(_: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            empty_cache = f"import os; os.environ['NUMBA_CACHE_DIR'] = {folder!r}; " if cold else ""
            subprocess.run([sys.executable, "-c", empty_cache + code], check=True)

    return timer(run)


def first_step(id: str, cold: bool = False) -> Timer:
    code = f"import gymnasium; env = gymnasium.make('lagrange_envs:{id}'); env.reset(); env.step(env.action_space.low)"
    return new_process(code, cold)
