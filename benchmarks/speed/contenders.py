"""What is timed: ours and the peers, each stepped with varied actions and with its resets included."""

import importlib.util
import subprocess
import sys
import tempfile
import weakref
from pathlib import Path
from types import ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

import lagrange_envs
from benchmarks.mujoco_models import mujoco_model, mujoco_xml
from benchmarks.speed.timing import Timer, timer, timer_after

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


def pufferlib_binding(folder: Path | None) -> ModuleType | None:
    """PufferLib's `cartpole` extension: the binding.so in this folder, or else the installed one, if there is one."""
    if folder is None:
        installed = importlib.util.find_spec("pufferlib")
        return importlib.import_module("pufferlib.ocean.cartpole.binding") if installed else None
    spec = importlib.util.spec_from_file_location("binding", (folder / "binding.so").resolve())
    assert spec and spec.loader
    binding = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(binding)
    return binding


def pufferlib_batch(binding: ModuleType, count: int) -> Timer:
    """Its C loop alone, on one thread. Copying the actions into its buffer is not timed."""
    observations, (actions, rewards) = np.zeros((count, 4), np.float32), np.zeros((2, count), np.float32)
    buffers = observations, actions, rewards, *np.zeros((2, count), bool)
    envs = binding.vec_init(*buffers, count, 0, continuous=0)
    binding.vec_reset(envs, 0)
    cycle = [choice.astype(np.float32) for choice in action_cycle(gym.spaces.MultiBinary(count), count)]
    run = timer_after(lambda index: np.copyto(actions, cycle[index % len(cycle)]), lambda: binding.vec_step(envs))
    weakref.finalize(run, lambda _: binding.vec_close(envs), buffers)  # C holds bare pointers to the buffers
    return run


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
    """Ours and Pinocchio's on the excavator, after checking that they agree. A batch is one call on one thread."""
    import pinocchio

    model = lagrange_envs.make_model(EXCAVATOR)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "excavator.xml")
        path.write_text(mujoco_xml(EXCAVATOR, model.params))
        twin = pinocchio.buildModelFromMJCF(str(path))
    twin.gravity.linear[:] = 0, -model.params["gravity"], 0
    q, qd, tau = np.random.default_rng(0).normal(size=(3, 4096, 3))
    net = tau - qd * model.equations.damping(model.p)  # Pinocchio leaves damping to its caller
    if count == 1:
        data, aba, rows = twin.createData(), pinocchio.aba, list(zip(q, qd, tau, strict=True))
        np.testing.assert_allclose(aba(twin, data, q[0], qd[0], net[0]), model.forward_dynamics(*rows[0]))
        ours = timer(lambda index: model.forward_dynamics(*rows[index % 4096]))
        return ours, timer(lambda index: aba(twin, data, *rows[index % 4096]))
    pool, states = pinocchio.ModelPool(twin, 1), (q[:count], qd[:count], tau[:count])
    columns = q[:count].T, qd[:count].T, net[:count].T
    np.testing.assert_allclose(pinocchio.abaInParallel(1, pool, *columns).T, model.forward_dynamics(*states))
    ours = timer(lambda _: model.forward_dynamics(*states))
    return ours, timer(lambda _: pinocchio.abaInParallel(1, pool, *columns))


def new_process(code: str, cold: bool = False) -> Timer:
    def run(_: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            empty_cache = f"import os; os.environ['NUMBA_CACHE_DIR'] = {folder!r}; " if cold else ""
            subprocess.run([sys.executable, "-c", empty_cache + code], check=True)

    return timer(run)


def first_step(id: str, cold: bool = False) -> Timer:
    code = f"import gymnasium; env = gymnasium.make('lagrange_envs:{id}'); env.reset(); env.step(env.action_space.low)"
    return new_process(code, cold)
