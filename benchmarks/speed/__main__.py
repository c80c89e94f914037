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

from benchmarks.speed import alone, peers
from docs.sections import replace_section

PAGE = Path(__file__).parents[2] / "docs/performance.md"
PARTS = ("peers", "sizes", "options", "calls", "hardware")
PACKAGES = ("numba", "numpy", "gymnasium", "envpool", "mujoco", "pin", "stable-baselines3")
table = functools.partial(tabulate, tablefmt="github", disable_numparse=True)


def measure(part: str, jax_python: str | None) -> str:
    progress = functools.partial(tqdm, desc=part, disable=None)
    if part == "peers":
        versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
        machine = f"{os.cpu_count()} cores of {get_host_cpu_name()}, Python {platform.python_version()}, {versions}"
        rows = table(list(progress(peers.peer_rows(jax_python))), peers.HEADERS)
        return f"{rows}\n\nMeasured on {machine}{'' if jax_python else ', without gymnax'}."
    if part == "sizes":
        results = peers.sweep(jax_python, progress)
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
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", ".*precision lowered")  # EnvPool's spaces
    for part in arguments.only:
        text = measure(part, arguments.jax_python)
        print(text, end="\n\n", flush=True)
        replace_section(PAGE, part, text)


if __name__ == "__main__":
    main()
