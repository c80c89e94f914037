"""Compiles the cart's step afresh, and prints its speed and how much of its arithmetic is vector instructions."""

import re
import sys
import tempfile

import numba
from numba.core import event

from benchmarks.speed import contenders
from benchmarks.speed.timing import in_turns

with tempfile.TemporaryDirectory() as folder, event.install_recorder("numba:compile") as compiled:
    numba.config.CACHE_DIR = folder
    run = contenders.batch(contenders.CART, 4096)
step = next(found for _, seen in compiled.buffer if (found := seen.data["dispatcher"]).__name__.startswith("usual"))
kinds = re.findall(r"\bv?(?:add|sub|mul|div|fn?m(?:add|sub)\d+)([ps])d\b", step.inspect_asm(step.signatures[0]))
report = (
    f"{in_turns({'': run})[''].each_of(4096)} a step; {kinds.count('p') / len(kinds):.0%} of its arithmetic is packed"
)
sys.stdout.buffer.write(report.encode())
