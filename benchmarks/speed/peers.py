"""Each interface beside its fastest peer, and batches of every size."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks.speed import contenders as c
from benchmarks.speed.contenders import ARM, CART, EXCAVATOR
from benchmarks.speed.timing import Timer, Timing, in_turns

HEADERS = ("interface", "ours", "fastest peer", "its time", "times as fast", "target")
SIZES = (1, 3, 16, 100, 1000, 4096, 10_007, 65_536, 250_001, 1_000_000)
ENVPOOL_LIMIT = 65_536
RANDOMIZED = {"randomize": {"pole_length": (0.4, 0.8), "pole_mass": (0.05, 0.2)}, "action_delay": 2}


def cart_pole_batches(count: int, jax_python: str | None, threads: int = 1, scan: bool = False) -> dict[str, Timer]:
    peers = {"Gymnasium": c.gymnasium_batch(count)}
    if count <= ENVPOOL_LIMIT:
        peers["EnvPool"] = c.envpool_batch(count, threads)
    if jax_python:
        peers["gymnax"] = c.gymnax_batch(jax_python, count, scan=False)
        if scan:
            peers["gymnax in lax.scan"] = c.gymnax_batch(jax_python, count, scan=True)
    return peers


def peer_rows(jax_python: str | None) -> Iterator[tuple[Any, ...]]:
    def row(interface: str, ours: Timer, peers: dict[str, Timer], target: float | None, rounds: int = 7) -> Any:
        timings = in_turns({"ours": ours} | peers, rounds)
        mine, (name, theirs) = timings.pop("ours"), min(timings.items(), key=lambda item: item[1].seconds)
        ratio = theirs.seconds / mine.seconds
        verdict = "" if target is None else f"{target:.3g}{'' if ratio >= target else ', **missed**'}"
        return interface, str(mine), name, str(theirs), f"{ratio:.3g}", verdict

    yield row("cart, `gym.make`", c.single(CART), {"CartPole-v1": c.single("CartPole-v1")}, 3)
    yield row("arm, `gym.make`", c.single(ARM), {"Reacher-v5": c.single("Reacher-v5")}, 10)
    yield row("excavator, `gym.make`", c.single(EXCAVATOR), {"Reacher-v5": c.single("Reacher-v5")}, 5)
    yield row("16 carts", c.batch(CART, 16), cart_pole_batches(16, jax_python), 10)
    peers = cart_pole_batches(4096, jax_python)
    yield row("4,096 carts", c.batch(CART, 4096), peers, 5)
    yield row("4,096 carts, `randomize` and `action_delay`", c.batch(CART, 4096, **RANDOMIZED), peers, 3)
    peers = cart_pole_batches(65_536, jax_python, threads=2, scan=True)
    yield row("65,536 carts, two threads", c.batch(CART, 65_536, threads=2), peers, 8)
    for name, id, target in (("arms", ARM, 200), ("excavators", EXCAVATOR, 100)):
        yield row(f"4,096 {name}", c.batch(id, 4096), {"mujoco.rollout": c.mujoco_batch(id, 4096)}, target)
    ours, theirs = c.sb3_batches(256)
    yield row("SB3 `VecEnv` of 256 carts", ours, {"DummyVecEnv": theirs}, 50)
    for name, id in (("cart", CART), ("arm", ARM), ("excavator", EXCAVATOR)):
        yield row(f"`render()`, {name}", c.rendering(id), {"CartPole-v1": c.rendering("CartPole-v1")}, 8)
    for name, count, goal in (("4,096 states", 4096, 50.0), ("one state", 1, 0.5)):
        ours, theirs = c.forward_dynamics(count)
        yield row(f"`forward_dynamics`, {name}", ours, {"Pinocchio": theirs}, goal)
    imports = {"import gymnasium, numba": c.new_process("import gymnasium, numba")}
    for name, id in (("cart", CART), ("excavator", EXCAVATOR)):
        yield row(f"new process to first step, {name}", c.first_step(id), imports, 1 / 3, rounds=5)
        yield row(f"the same with an empty cache, {name}", c.first_step(id, cold=True), imports, 1 / 30, rounds=2)


def sweep(jax_python: str | None, progress: Callable[[Any], Any]) -> dict[int, dict[str, Timing]]:
    """The time of one env-step at each batch size."""
    results = {}
    for count in progress(SIZES):
        ours = {"ours": c.batch(CART, count), "ours, two threads": c.batch(CART, count, threads=2)}
        timings = in_turns(ours | cart_pole_batches(count, jax_python, scan=count > 100), rounds=5)
        results[count] = {name: timing.each_of(count) for name, timing in timings.items()}
    return results


def plot_sweep(results: dict[int, dict[str, Timing]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(name for timings in results.values() for name in timings):
        points = [(count, 1 / timings[name].seconds) for count, timings in results.items() if name in timings]
        is_ours = name.startswith("ours")
        label = name.replace("ours", "CartPendulum-v0") if is_ours else f"CartPole-v1, {name}"
        axes.loglog(*zip(*points, strict=True), "o-" if is_ours else ".--", label=label, linewidth=1 + is_ours)
    axes.set(xlabel="envs in the batch", ylabel="env-steps a second")
    axes.grid(alpha=0.3)
    axes.legend(fontsize="small")
    figure.savefig(path, dpi=110)
