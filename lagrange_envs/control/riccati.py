"""iLQR's backward pass, with the effort limits inside it (control-limited DDP, in Gauss–Newton form)."""

import functools
import inspect
import sys
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from lagrange_envs.compiler.backends.numba.cache import compile_cached, unique_name
from lagrange_envs.runtime.model import Floats

# Each compiled copy has its own values of these, so that its loops unroll.
STATES = EFFORTS = OUTPUTS = 0


@functools.cache
def backward_pass(states: int, efforts: int, outputs: int) -> Any:
    """`_backward_pass` for these sizes. It checks no bounds."""
    sizes = {"STATES": states, "EFFORTS": efforts, "OUTPUTS": outputs}
    matrix, cube = types.float64[:, ::1], types.float64[:, :, ::1]
    signature = types.void(matrix, cube, matrix, types.float64, cube, matrix)
    name = unique_name("backward_pass", f"{inspect.getsource(sys.modules[__name__])}{sizes}")
    return compile_cached(_backward_pass, signature, name, **sizes)


def _backward_pass(
    values: Floats, slopes: Floats, knots: Floats, damping: float, gains: Floats, changes: Floats
) -> None:
    """Fills feedback `gains` (T, m, 2n) and `changes` (T, m) to the efforts. Knots need not follow from each other.

    Costs are quadratic forms in (deviation, 1), so one matrix holds a Hessian and, last, its gradient.
    """
    n, m, k = STATES, EFFORTS, STATES + EFFORTS
    value, quality = np.zeros((n, n + 1)), np.empty((k, k + 1))
    rows, weighted = np.empty((k + 1, OUTPUTS)), np.empty((k + 1, OUTPUTS))
    system, sides = np.empty((m, k + 1)), np.zeros(m)
    for t in range(len(knots) - 1, -1, -1):
        for i in range(k + 1):
            for j in range(OUTPUTS):
                rows[i, j] = weighted[i, j] = slopes[t, i, j] if i < k else values[t, j]
        for j in range(n):
            rows[k, j] -= knots[min(t + 1, len(knots) - 1), j]
        for i in range(k + 1):
            for j in range(n):
                total = value[j, n] if i == k else 0.0
                for h in range(n):
                    total += value[j, h] * rows[i, h]
                weighted[i, j] = total
        for i in range(k):
            for j in range(i, k + 1):
                total = 0.0
                for h in range(OUTPUTS):
                    total += rows[i, h] * weighted[j, h]
                quality[i, j] = total
                if j < k:
                    quality[j, i] = total
        for i in range(n, k):
            quality[i, i] += damping

        _limited_gains(quality, knots, t, sides, system, n, m)
        for i in range(m):
            changes[t, i] = system[i, k]
            for j in range(n):
                gains[t, i, j] = system[i, m + j]
        # Efforts are either stationary or held with no feedback, so their rows add nothing to the value.
        for i in range(n):
            for j in range(i, n + 1):
                total = quality[i, j if j < n else k]
                for h in range(m):
                    total += quality[i, n + h] * system[h, m + j]
                value[i, j] = total
                if j < n:
                    value[j, i] = total


@register_jitable(inline="always")
def _limited_gains(quality: Floats, knots: Floats, t: int, sides: Floats, system: Floats, n: int, m: int) -> None:
    """Minimises over efforts within [−1, 1] by Murty's pivoting, leaving the gains in `system[:, m:]`.

    `sides` says which limit holds each effort (−1, 1, or 0 for none), and starts from the later knot's.
    """
    k = n + m
    for _ in range(3**m):
        for i in range(m):
            free = sides[i] == 0
            for j in range(m):
                system[i, j] = quality[n + i, n + j] if free else 1.0 * (i == j)
            for j in range(n):
                system[i, m + j] = -quality[n + i, j] if free else 0.0
            system[i, k] = -quality[n + i, k] if free else sides[i] - knots[t, n + i]
        for i in range(m):  # Gauss–Jordan elimination
            inverse = 1 / system[i, i]
            for j in range(k + 1):
                system[i, j] *= inverse
            for other in range(m):
                ratio = system[other, i] if other != i else 0.0
                for j in range(k + 1):
                    system[other, j] -= ratio * system[i, j]

        settled = True
        for i in range(m):
            effort, slope = knots[t, n + i] + system[i, k], quality[n + i, k]
            for j in range(m):
                slope += quality[n + i, n + j] * system[j, k]
            if settled and (abs(effort) > 1 if sides[i] == 0 else sides[i] * slope > 0):
                sides[i], settled = np.sign(effort) if sides[i] == 0 else 0.0, False
        if settled:
            break
