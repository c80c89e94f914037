"""What each option costs a batch, as a share of the default's speed.

taskset -c 0 python -m benchmarks.options
"""

from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

from benchmarks.speed.contenders import ARM, CART, batch
from benchmarks.speed.timing import in_turns
from docs.sections import replace_section

ENVS, TIMES = 4096, np.linspace(0, 10, 200)
CIRCLE = {"times": TIMES, "points": np.column_stack([np.cos(TIMES), np.sin(TIMES)])}


def cases(mass: str, hinge: str) -> dict[str, dict[str, Any]]:
    return {
        "draws": {"randomize": {mass: {"log_uniform": (0.1, 0.3)}, "gravity": {"normal": (9.8, 0.3)}}},
        "`start`": {"start": {f"{hinge}_angle": (-3, 3), f"{hinge}_velocity": {"choice": [-1, 0, 1]}}},
        **{f"delay of 0 to {high}": {"action_delay": (0, high)} for high in (2, 8, 20)},
        "timed pushes": {"push": {"force": 0.2, "duration": 0.1, "at": [1, 3]}},
        "`history=4`": {"history": 4},
        "`realistic`": {"scenario": "realistic"},
    }


def shares(id: str, base: dict[str, Any], chosen: dict[str, dict[str, Any]]) -> dict[str, str]:
    timings = in_turns({name: batch(id, ENVS, **base, **options) for name, options in ({"": {}} | chosen).items()})
    return {name: f"{timings[''].seconds / timings[name].seconds:.0%}" for name in chosen}


def main() -> None:
    cart = shares(CART, {}, cases("pole_mass", "pole"))
    arm = shares(ARM, {"task": "track"}, cases("payload_mass", "wrist") | {"`reference`": {"reference": CIRCLE}})
    table = tabulate(
        [[name, cart.get(name, ""), share] for name, share in arm.items()], ("option", "cart", "arm"), "github"
    )
    replace_section(Path("docs/options.md"), "speed", table)
    print(table)


if __name__ == "__main__":
    main()
