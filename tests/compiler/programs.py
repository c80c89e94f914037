"""Random programs, and the three ways to run one."""

import numpy as np

from lagrange_envs import ops
from lagrange_envs.compiler.arguments import Array
from lagrange_envs.compiler.control import loop, repeat, when
from lagrange_envs.compiler.kernel import Kernel

EXACT = [
    lambda a, b, c: a + b,
    lambda a, b, c: a - b,
    lambda a, b, c: ops.clip(a, -8.0, 8.0) * ops.floor(b),
    lambda a, b, c: -a + 0.5 * b,
    lambda a, b, c: 3 - abs(a),
    lambda a, b, c: a / 2 - ops.ceil(b),
    lambda a, b, c: ops.floor(ops.clip(a / b, -9.0, 9.0)),
    lambda a, b, c: ops.minimum(a, b) + ops.maximum(b, c),
    lambda a, b, c: ops.where((a > 0) == (b > 0), c, a),
    lambda a, b, c: ops.where((a >= b) != (c <= 1), 1, b),
    lambda a, b, c: ops.where((a == b) | ~(c < a) & (b != c), a, np.inf),
    lambda a, b, c: ops.where((a < b) ^ (np.float64(1) > c), -np.inf, c),
    lambda a, b, c: 2.0 * (a > b) - (b > c) + 1.0 * ((a > 0) + (c > 0)) + 1.0 * ((a > 0) * (b > 0)),
]
"""On small binary fractions these round nowhere, so a fused multiply-add changes nothing."""
SMOOTH = [
    lambda a, b, c: a + b * c,
    lambda a, b, c: a * b - c,
    lambda a, b, c: a / (2 + b**2) - 0.3 * c,
    lambda a, b, c: ops.sin(3 * a) * ops.cos(b),
    lambda a, b, c: ops.log(1 + a**2) - ops.exp(-(b**2)),
    lambda a, b, c: ops.atan2(a, b - 0.2) * ops.tanh(c) + ops.atan(b),
    lambda a, b, c: ops.norm([a, b, 0.5]) - abs(c - 0.123),
    lambda a, b, c: ops.clip(a, -0.7, 0.9) * b + (2 + ops.sin(c)) ** -3,
    lambda a, b, c: ops.where(a > 0.2, b * ops.log(a - 0.1), c),  # NaN on the side not taken
    lambda a, b, c: ops.where(a > 0.2, 1.0, ops.sqrt(0.3 - a) * b) + ops.where(a < 0.1, ops.sqrt(0.3 - a), c),
]


def random_program(seed, operations, size=5, depth=2):
    """From three numbers to three, through nested branches, counted loops and searches."""
    rng = np.random.default_rng(seed)
    steps = []
    for _ in range(size):
        kind = rng.choice(["plain", "when", "repeat", "search"], p=[0.55, 0.2, 0.15, 0.1]) if depth else "plain"
        inner = None if kind == "plain" else random_program(rng.integers(2**32), operations, 2, depth - 1)
        steps.append((kind, operations[rng.integers(len(operations))], inner, rng.integers(100, size=3)))

    def program(values):
        values = list(values)
        for kind, operation, inner, picks in steps:
            a, b, c = (values[-1 - pick % len(values)] for pick in picks)
            values += _step(kind, operation, inner, a, b, c)
        return [values[-3] + values[0], *values[-2:]]

    return program


def _step(kind, operation, inner, a, b, c):
    def bounded(values):
        return [ops.clip(value, -4.0, 4.0) for value in values]

    if kind == "plain":
        return [operation(a, b, c)]
    if kind == "when":
        return when(a > 0.3125, lambda: inner([a, b, c]), [c, 0.25, a])
    if kind == "repeat":
        return repeat(ops.where(b > 0.3125, 4.0, 1.0), lambda x: bounded(inner([x[0], x[1] + a, x[2]])), [b, c, 0.5])
    return loop(lambda n: (n + 0.5, (n < 3) & (n < a - 0.03125), bounded(inner([a + n, b, c]))), 0.0)


def compiled(function, inputs, outputs, width=4, precision="float64"):
    """`function`, from a list to a list, as a function from an array (inputs, envs) to one (outputs, envs)."""
    arguments = {"x": Array(inputs), "y": Array(outputs)}
    call = Kernel("test", lambda x, y: {"y": function(x)}, arguments, width, precision).bind({})

    def run(columns):
        rows = np.ascontiguousarray(np.transpose(columns), float)
        result = np.empty((len(rows), outputs))
        call(len(rows), 0, x=rows, y=result)
        return result.T

    return run


def stacked(values, like):
    return np.array(np.broadcast_arrays(*values, like)[:-1], float)
