"""What has no peer: each option's cost, the other calls, memory, and the hardware's limit."""

import os
import subprocess
import sys
import tracemalloc
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import lagrange_envs
from benchmarks.speed import contenders as c
from benchmarks.speed.contenders import ARM, CART, EXCAVATOR
from benchmarks.speed.timing import in_turns, timer
from lagrange_envs.compiler.arguments import Array
from lagrange_envs.compiler.control import repeat
from lagrange_envs.compiler.kernel import Kernel, vector_bytes

ROOT = Path(__file__).parents[2]
COUNT = 4096


def options_for(id: str) -> dict[str, dict[str, Any]]:
    model = lagrange_envs.make_model(id)
    mass = "pole_mass" if id == CART else "link3_mass"
    friction = {"cart_friction" if id == CART else "base_friction": 0.03 * model.effort_limits[0]}
    return {
        "the other task": {"task": "balance" if id == CART else "track"},
        "`params` for each env": {"params": {mass: np.linspace(0.8, 1.2, COUNT) * model.params[mass]}},
        "friction on the first joint, 3% of its effort limit": {"params": friction},
        "`randomize`": {"randomize": {mass: (0.8 * model.params[mass], 1.2 * model.params[mass])}},
        "`action_delay=2`": {"action_delay": 2},
        "`action_delay=50`": {"action_delay": 50},
        "`cost_weights`": {"cost_weights": {"effort": 0.5}},
        **{f'`reward="{kind}"`': {"reward": kind} for kind in ("sparse", "quadratic")},
        "a reward function": {"reward": lambda state, effort, goal: -state[:, 0]},
        '`observation="state"`': {"observation": "state"},
        "a dict of features": {"observation": {"policy": ["tip", "previous_action"], "critic": ["true_state"]}},
        **({'`observation="goal_dict"`': {"observation": "goal_dict"}} if id == ARM else {}),
        **{f'`action="{kind}"`': {"action": kind} for kind in ("effort", "discrete", "position", "velocity")},
        "another `observation`, `reward` and `action` together": {
            "observation": "state",
            "reward": "quadratic",
            "action": "discrete",
        },
        '`precision="float32"`': {"precision": "float32"},
        "`sensor_noise` on every component": {"sensor_noise": dict.fromkeys(model.state_names, 0.01)},
        "`action_noise`": {"action_noise": 0.1},
        "`push`": {"push": {"force": 0.5, "duration": 0.1, "rate": 1}},
        '`extra_info=["effort"]`': {"extra_info": ["effort"]},
        "all `extra_info`": {"extra_info": ["effort", "cost_terms", "params", "within_tolerance"]},
        "same-step autoreset": {"autoreset_mode": "SameStep"},
        "same-step, episodes of 10 steps": {"autoreset_mode": "SameStep", "duration": 0.2},
    }


def option_rows() -> Iterator[tuple[str, ...]]:
    """Each option's speed as a share of the default's, for the cart and the arm."""
    shares: dict[str, dict[str, str]] = {}
    for id in (CART, ARM):
        timers = {name: c.batch(id, COUNT, **options) for name, options in ({"": {}} | options_for(id)).items()}
        timings = in_turns(timers, rounds=5)
        default = timings.pop("").seconds
        for name, timing in timings.items():
            shares.setdefault(name, {})[id] = f"{default / timing.seconds:.0%}"
    return ((name, share.get(CART, ""), share[ARM]) for name, share in shares.items())


def call_rows() -> Iterator[tuple[str, str]]:
    from lagrange_envs.derivation import generated_source

    sys.path.append(str(ROOT / "examples"))
    huge, carts, one = gym.make_vec(CART, 10**6), c.settled_batch(CART, COUNT)[0], gym.make(CART).unwrapped
    one.reset(seed=0)
    saved, saved_one = carts.snapshot(), one.snapshot()
    arms, actions = c.settled_batch(ARM, COUNT)
    model, states, efforts = arms.model, arms.state, np.stack(actions[:50], axis=1).astype(float)
    description = ROOT / "lagrange_envs/systems/excavator/description.py"
    calls = {
        "`gym.make`, cart": (timer(lambda _: gym.make(CART)), 1),
        "`gym.make_vec`, a million carts": (timer(lambda _: gym.make_vec(CART, 10**6)), 1),
        "`reset(seed=…)`, a million carts": (timer(lambda seed: huge.reset(seed=seed)), 1),
        "`reset()`, one cart": (timer(lambda _: one.reset()), 1),
        "`set_params`, one cart": (timer(lambda index: one.set_params(pole_mass=0.1 + index % 2)), 1),
        "`snapshot()`, one cart": (timer(lambda _: one.snapshot()), 1),
        "`restore`, one cart": (timer(lambda _: one.restore(saved_one)), 1),
        "`snapshot()`, 4,096 carts": (timer(lambda _: carts.snapshot()), 1),
        "`restore`, 4,096 carts": (timer(lambda _: carts.restore(saved)), 1),
        "`Model.step`, one arm": (timer(lambda index: model.step(states[index % COUNT], efforts[0, 0])), 1),
        "`rollout`, 4,096 arms, for each step": (timer(lambda _: model.rollout(states, efforts)), COUNT * 50),
        "`linearize`, one arm": (timer(lambda index: model.linearize(states[index % COUNT], efforts[0, 0])), 1),
        "`linearize`, 4,096 arms, for each": (timer(lambda _: model.linearize(states, efforts[:, 0])), COUNT),
        "the example's 4,096 double pendulums, for each step": (
            c.batch("double_pendulum_env:DoublePendulum-v0", COUNT),
            COUNT,
        ),
        **{
            f"pixels, 64 of `{id}`, for each step": (c.batch(id, 64, settle=20, observation="pixels"), 64)
            for id in (CART, ARM, EXCAVATOR)
        },
        "`evaluate`, `energy` on 100 episodes": (
            timer(lambda _: lagrange_envs.evaluate(CART, "energy", progress=False)),
            1,
        ),
        "`derive`, excavator, SymPy's cache warm": (timer(lambda _: generated_source(description)), 1),
    }
    for name, (run, count) in calls.items():
        yield name, str(in_turns({name: run}, rounds=3)[name].each_of(count))


def hardware_rows() -> Iterator[tuple[str, str]]:
    tracemalloc.start()
    env = gym.make_vec(CART, 10**6)
    env.reset(seed=0)
    env.step(np.zeros((10**6, 1), np.float32))
    yield "memory that a default batch of carts holds", f"{tracemalloc.get_traced_memory()[0] / 10**6:.0f} bytes an env"
    tracemalloc.stop()
    yield "one core's peak, in float64 multiply-adds", f"{_peak_rate() / 1e9:.1f} a ns"
    for name, cpu, features in (("AVX2", "haswell", "+avx,+avx2,+fma,+sse4.2"), ("SSE2", "x86-64", "+sse2")):
        limited = os.environ | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
        result = subprocess.run(
            [sys.executable, "-m", "benchmarks.speed.assembly"],
            env=limited,
            check=True,
            capture_output=True,
            encoding="utf-8",
        )
        yield f"4,096 carts with numba limited to {name}", result.stdout.strip()


def _peak_rate(chain: int = 100, rounds: int = 1000) -> float:
    def multiply_add(value: Any) -> Any:
        for _ in range(chain):
            value = value * 0.75 + 0.25
        return value

    def peak(values: Any) -> dict[str, Any]:
        return {"values": repeat(rounds, multiply_add, values)}

    width = vector_bytes()  # eight vectors of float64, to hide the latency
    call, arrays = Kernel("peak", peak, {"values": Array()}, width).bind({}), {"values": np.ones(width)}
    return width * chain * rounds / in_turns({"": timer(lambda _: call(width, 0, **arrays))})[""].seconds
