"""Runs the speed benchmarks and rewrites the tables and plot of docs/performance.md."""

import argparse
import functools
import os
import platform
import warnings
from importlib.metadata import version
from pathlib import Path

from llvmlite.binding import get_host_cpu_name
from tabulate import tabulate
from tqdm import tqdm

from benchmarks.speed import alone, contenders, peers
from docs.sections import replace_section

PAGE = Path(__file__).parents[2] / "docs/performance.md"
PARTS = ("peers", "sizes", "options", "calls", "hardware")
PACKAGES = ("numba", "numpy", "gymnasium", "envpool", "mujoco", "pin", "stable-baselines3")
table = functools.partial(tabulate, tablefmt="github", disable_numparse=True)


def measure(part: str, optional: peers.OptionalPeers) -> str:
    progress = functools.partial(tqdm, desc=part, disable=None)
    if part == "peers":
        versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        machine = f"{os.cpu_count()} cores of {get_host_cpu_name()}, Python {platform.python_version()}, {versions}"
        rows = table(list(progress(peers.peer_rows(optional))), peers.HEADERS)
        absent = " or ".join(name for name, peer in zip(("gymnax", "PufferLib"), optional, strict=True) if not peer)
        return f"{rows}\n\nMeasured on {machine}{absent and f', without {absent}'}."
    if part == "sizes":
        results = peers.sweep(optional, progress)
        peers.plot_sweep(results, PAGE.parent / "images/speed.png")
        names = list(dict.fromkeys(name for timings in results.values() for name in timings))
        rows = [(f"{count:,}", *(str(timings.get(name, "")) for name in names)) for count, timings in results.items()]
        return table(rows, ("envs", *names))
    if part == "options":
        return table(list(alone.option_rows()), ("option", "cart", "arm"))
    if part == "calls":
        return table(list(progress(alone.call_rows())), ("call", "time"))
    return table(list(alone.hardware_rows()), ("what", "measured"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--jax-python", metavar="PATH", help="the Python of an environment that has gymnax")
    parser.add_argument(
        "--pufferlib",
        metavar="FOLDER",
        type=Path,
        help="a folder with PufferLib 3.0.0's cartpole built as binding.so; by default an installed PufferLib is used",
    )
    arguments = parser.parse_args()
    if arguments.pufferlib and not (arguments.pufferlib / "binding.so").is_file():
        parser.error(f"{arguments.pufferlib} holds no binding.so")
    optional = peers.OptionalPeers(arguments.jax_python, contenders.pufferlib_binding(arguments.pufferlib))
    warnings.filterwarnings("ignore", ".*precision lowered")  # EnvPool's spaces
    for part in arguments.only:
        text = measure(part, optional)
        print(text, end="\n\n", flush=True)
        replace_section(PAGE, part, text)


if __name__ == "__main__":
    main()
