"""The compile cache, workers, threads, and what importing loads."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3.common.vec_env import SubprocVecEnv
from support import CART, DOUBLE, assert_same, make, random_actions

import lagrange_envs

TIP = f"import lagrange_envs; print(lagrange_envs.make_model('{CART}').tip_position([1, 0]).tolist())"
COUNTING = (
    "from numba.core import event\nwith event.install_recorder('numba:compile') as seen: {}\nprint(len(seen.buffer))"
)


def launch(code, folder, **variables):
    """Python in `folder`, whose copy of the package, if it has one, comes first."""
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment = inherited | {name: str(value) for name, value in variables.items()}
    return subprocess.Popen(
        [sys.executable, "-c", code], cwd=folder, env=environment, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate(timeout=300)[0]
    assert process.returncode == 0
    return text.splitlines()


@pytest.fixture
def install(tmp_path):
    shutil.copytree(lagrange_envs.__path__[0], tmp_path / "lagrange_envs", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def run(env, seed=0):
    actions = random_actions(env, 20)
    return [env.reset(seed=seed), *(env.step(action) for action in actions)]


def test_importing_and_running_load_nothing_needless(tmp_path):
    code = f"""
import sys, gymnasium, lagrange_envs
loaded = lambda: print([name for name in ("numba", "sympy", "pygame", "torch", "matplotlib") if name in sys.modules])
loaded()
env = gymnasium.make("{CART}", render_mode="rgb_array")
env.reset(), env.step([0]), loaded(), env.render(), loaded()
import pygame
print(pygame.display.get_init(), pygame.mixer.get_init())
"""
    lines = output(launch(code, tmp_path, SDL_VIDEODRIVER="none"))
    assert lines == ["[]", "['numba']", "['numba', 'pygame']", "False None"]


def test_workers_fill_an_empty_cache_at_once_and_a_damaged_file_is_replaced(tmp_path):
    def compilations(workers=1):
        processes = [launch(COUNTING.format(TIP), tmp_path, NUMBA_CACHE_DIR=tmp_path) for _ in range(workers)]
        results = [output(process) for process in processes]
        assert {tip for tip, _ in results} == {"[1.0, 0.5]"}
        return sum(int(count) for _, count in results)

    assert compilations(workers=8) > 0
    assert compilations() == 0
    (index,), (data,) = tmp_path.rglob("*tip_position*.nbi"), tmp_path.rglob("*substeps*.nbc")
    index.write_bytes(index.read_bytes()[: index.stat().st_size // 2])
    assert compilations() > 0
    content = data.read_bytes()
    data.write_bytes(content[:600] + bytes(512) + content[1112:])  # within the machine code
    assert compilations() > 0
    assert compilations() == 0


def test_a_warm_start_gives_the_same_results_without_numbas_compiler(tmp_path):
    code = f"""
import sys, gymnasium, lagrange_envs.control
envs = gymnasium.make_vec("{CART}", 50_000, threads=2)
envs.reset(seed=0)
print(envs.step(envs.action_space.high)[1].sum())
env = gymnasium.make("{CART}")
print(lagrange_envs.control.make_controller("ilqr", env, horizon=0.2, starts=1)(env.reset(seed=0)[0]))
print("numba.np.arraymath" in sys.modules)
"""
    first, warm = (output(launch(code, tmp_path)) for _ in range(2))
    assert warm == [*first[:2], "False"]


def test_the_cache_is_not_stale_after_an_upgrade(install):
    assert output(launch(TIP, install)) == ["[1.0, 0.5]"]
    callee = install / "lagrange_envs/compiler/backends/numba/elementary.py"
    callee.write_text(callee.read_text("utf-8").replace("cosine, square), 1", "cosine, square), 3"), "utf-8")
    assert output(launch(TIP, install)) == ["[1.0, 1.5]"]


def test_an_install_with_nowhere_to_write_works(install):
    # Files in the folders' places stop even root from writing there.
    for blocked in ("lagrange_envs/compiler/backends/numba/__pycache__", "home"):
        (install / blocked).touch()
    assert output(launch(TIP, install, HOME=install / "home", XDG_CACHE_HOME=install / "home")) == ["[1.0, 0.5]"]
    assert not list(install.rglob("*.nbi"))


def test_without_the_jit_a_tasks_own_lines_run_at_each_step_and_give_the_same_results(tmp_path):
    code = f"""
import gymnasium as gym, numpy as np, lagrange_envs
from lagrange_envs.control import make_controller
from lagrange_envs.systems.cart_pendulum.tasks import SwingUp
seen, error = [], SwingUp.error
SwingUp.error = lambda self, now: seen.append(now.q[0]) or error(self, now)
options = dict(duration=0.06, action_delay=1, randomize=dict(gravity=(5, 15)), extra_info=["effort"])
for env in gym.make("{CART}", **options), gym.make_vec("{CART}", 3, **options):
    controller, (observation, _) = make_controller("ilqr", env, horizon=0.1, starts=1), env.reset(seed=0)
    seen.clear()
    for _ in range(5):
        observation = env.step(controller(observation))[0]
    print(*observation.ravel(), end=" ")
print(*env.nominal_model.rollout([0, 1, 0, 0], [[1], [2]]).ravel())
print(any(isinstance(value, np.ndarray) for value in seen))
"""
    plain, compiled = (output(launch(code, tmp_path, NUMBA_DISABLE_JIT=value)) for value in (1, 0))
    assert (plain[1], compiled[1]) == ("True", "False")
    np.testing.assert_allclose(*(np.array(lines[0].split(), float) for lines in (plain, compiled)), atol=1e-5)


def test_idle_threads_use_no_cpu():
    env = gym.make_vec(CART, 50_000, threads=2)
    run(env)
    helpers = [thread for thread in threading.enumerate() if thread.name.startswith("lagrange_envs")]

    def is_busy():
        frames = sys._current_frames()
        return any(frames[thread.ident].f_code.co_name == "_help" for thread in helpers if thread.ident in frames)

    deadline = time.monotonic() + 30
    while is_busy() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert (helpers or os.cpu_count() == 1) and not is_busy()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_steps_after_its_parent_used_threads():
    env, context = gym.make_vec(CART, 20_000, threads=2), multiprocessing.get_context("fork")
    expected, results = run(env)[-1][0].sum(), context.Queue()
    context.Process(target=lambda: results.put(run(env)[-1][0].sum()), daemon=True).start()
    assert results.get(timeout=60) == expected


@pytest.mark.parametrize("id", [CART, DOUBLE])
def test_spawned_workers_equal_the_batch(id):
    workers = gym.make_vec(id, 2, "async", vector_kwargs={"context": "spawn"}, duration=0.1)
    assert_same(run(workers), run(gym.make_vec(id, 2, duration=0.1)))
    workers.close()


def test_subproc_vec_env_equals_a_single_env():
    workers, single = SubprocVecEnv([lambda: gym.make(f"lagrange_envs:{CART}")]), make(CART)
    workers.seed(4)
    assert_same(workers.reset()[0], single.reset(seed=4)[0])
    assert_same(workers.step(np.ones((1, 1)))[0][0], single.step([1])[0])
    workers.close()


def test_envs_run_from_two_python_threads():
    def build_and_run(seed):
        return run(gym.make_vec(CART, 5000, action_noise=0.1), seed)

    with ThreadPoolExecutor(2) as pool:
        assert_same(list(pool.map(build_and_run, range(4))), [build_and_run(seed) for seed in range(4)])


def test_torchs_thread_count_is_left_alone():
    before = torch.get_num_threads()
    run(gym.make_vec(CART, 50_000, threads=before + 2))
    assert torch.get_num_threads() == before
