"""Each interface beside its fastest peer, and batches of every size."""

from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from benchmarks.speed import contenders as c
from benchmarks.speed.contenders import ARM, CART, EXCAVATOR
from benchmarks.speed.timing import ROUNDS, Timer, Timing, in_turns
from lagrange_envs.files import replacing

HEADERS = ("interface", "ours", "peer", "its time", "times as fast", "target")
SIZES = (1, 3, 16, 100, 1000, 4096, 10_007, 65_536, 250_001, 1_000_000)
ENVPOOL_LIMIT = 65_536
RANDOMIZED = {"randomize": {"pole_length": (0.4, 0.8), "pole_mass": (0.05, 0.2)}, "action_delay": 2}
Row = tuple[str, ...]


class OptionalPeers(NamedTuple):
    """The Python that has gymnax, and PufferLib's extension. A peer whose entry is None is left out."""

    jax_python: str | None
    pufferlib: ModuleType | None


def cart_pole_batches(count: int, optional: OptionalPeers, threads: int = 1, scan: bool = False) -> dict[str, Timer]:
    peers = {"Gymnasium": c.gymnasium_batch(count)}
    if optional.pufferlib:
        peers["PufferLib"] = c.pufferlib_batch(optional.pufferlib, count)
    if count <= ENVPOOL_LIMIT:
        peers["EnvPool"] = c.envpool_batch(count, threads)
    if optional.jax_python:
        peers["gymnax"] = c.gymnax_batch(optional.jax_python, count, scan=False)
        if scan:
            peers["gymnax in lax.scan"] = c.gymnax_batch(optional.jax_python, count, scan=True)
    return peers


def compare(
    interface: str, ours: Timer, peers: dict[str, Timer], targets: dict[str, float], rounds: int = ROUNDS
) -> Iterator[Row]:
    """A row for each peer that has a target, and one for the fastest peer if it has none."""
    timings = in_turns({"ours": ours} | peers, rounds)
    mine = timings.pop("ours")
    fastest = min(timings, key=lambda name: timings[name].seconds)
    for name, theirs in timings.items():
        ratio, target = theirs.seconds / mine.seconds, targets.get(name)
        if target or name == fastest:
            verdict = f"{target:.3g}{'' if ratio >= target else ', **missed**'}" if target else ""
            yield interface, str(mine), name, str(theirs), f"{ratio:.3g}", verdict


def cart_batch_rows(optional: OptionalPeers) -> Iterator[Row]:
    yield from compare("16 carts", c.batch(CART, 16), cart_pole_batches(16, optional), {"Gymnasium": 10})
    peers = cart_pole_batches(4096, optional)
    for task in ("swingup", "balance"):
        ours = c.batch(CART, 4096, task=task)
        yield from compare(f"4,096 carts, `{task}`", ours, peers, {"Gymnasium": 5, "PufferLib": 2})
        ours = c.batch(CART, 4096, task=task, precision="float32")
        yield from compare(f"4,096 carts, `{task}`, float32", ours, peers, {"Gymnasium": 8})
    ours = c.batch(CART, 4096, **RANDOMIZED)
    yield from compare("4,096 carts, `randomize` and `action_delay`", ours, peers, {"Gymnasium": 3})
    peers = cart_pole_batches(65_536, optional, threads=2, scan=True)
    yield from compare("65,536 carts, two threads", c.batch(CART, 65_536, threads=2), peers, {"Gymnasium": 8})


def peer_rows(optional: OptionalPeers) -> Iterator[Row]:
    def row(interface: str, ours: Timer, peer: dict[str, Timer], target: float, rounds: int = ROUNDS) -> Row:
        return next(compare(interface, ours, peer, dict.fromkeys(peer, target), rounds))

    yield row("cart, `gym.make`", c.single(CART), {"CartPole-v1": c.single("CartPole-v1")}, 3)
    yield row("arm, `gym.make`", c.single(ARM), {"Reacher-v5": c.single("Reacher-v5")}, 10)
    yield row("excavator, `gym.make`", c.single(EXCAVATOR), {"Reacher-v5": c.single("Reacher-v5")}, 5)
    yield from cart_batch_rows(optional)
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
    for name, id, most in (("cart", CART, 2.5), ("excavator", EXCAVATOR, 3)):
        yield row(f"new process to first step, {name}", c.first_step(id), imports, 1 / most, rounds=5)
        yield row(f"the same with an empty cache, {name}", c.first_step(id, cold=True), imports, 1 / 30, rounds=2)


def sweep(optional: OptionalPeers, progress: Callable[[Any], Any]) -> dict[int, dict[str, Timing]]:
    """The time of one env-step at each batch size."""
    results = {}
    for count in progress(SIZES):
        ours = {"ours": c.batch(CART, count), "ours, two threads": c.batch(CART, count, threads=2)}
        timings = in_turns(ours | cart_pole_batches(count, optional, scan=count > 100), rounds=5)
        results[count] = {name: timing.each_of(count) for name, timing in timings.items()}
    return results


def plot_sweep(results: dict[int, dict[str, Timing]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((9, 4), layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(name for timings in results.values() for name in timings):
        points = [(count, 1 / timings[name].seconds) for count, timings in results.items() if name in timings]
        is_ours = name.startswith("ours")
        label = name.replace("ours", "CartPendulum-v0") if is_ours else f"CartPole, {name}"
        axes.loglog(*zip(*points, strict=True), "o-" if is_ours else ".--", label=label, linewidth=1 + is_ours)
    axes.set(xlabel="envs in the batch", ylabel="env-steps a second")
    axes.grid(alpha=0.3)
    figure.legend(fontsize="small", loc="outside right upper")
    with replacing(path) as draft:
        figure.savefig(draft, dpi=110)
