"""Sine, cosine and logarithm as branch-free polynomials. libm's would serve one env at a time."""

import math
from typing import NamedTuple

from llvmlite import ir

from lagrange_envs.compiler.dual import Dual, slope_of, value_of
from lagrange_envs.compiler.lanes import Lanes, Number


class Fit(NamedTuple):
    """Chebyshev fits in r², for |r| ≤ `reach`, of (sin r − r)/r³ and (cos r − 1)/r²."""

    reach: float
    sine: tuple[float, ...]
    cosine: tuple[float, ...]


# Errors stay below 3e-16 for the first, and 3e-15 for the others.
OCTANT = Fit(
    math.pi / 4,
    (
        -0.16666666666666666,
        0.008333333333330946,
        -0.0001984126983675497,
        2.755731610068303e-06,
        -2.5051131455427946e-08,
        1.591810123027412e-10,
    ),
    (
        -0.49999999999999967,
        0.04166666666663089,
        -0.001388888888212255,
        2.4801582620550964e-05,
        -2.7555854928223973e-07,
        2.066546282098877e-09,
    ),
)
SMALL = Fit(
    1 / 4,
    (-0.1666666666666637, 0.008333333331805479, -0.00019841257617613103, 2.7526021333363912e-06),
    (-0.4999999999999672, 0.04166666664986268, -0.0013888875444629403, 2.4767163069662162e-05),
)
TINY = Fit(1 / 64, (-0.1666666666651884, 0.008333284892876857), (-0.499999999989652, 0.04166632758375878))
# π/2 in two parts. The first has 27 bits, so its multiples are exact for ten million turns even without FMA.
HALF_PI_HIGH, HALF_PI_LOW = 1.570796325802803, 9.920935796805404e-10
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
SIGN = 1 << 63


def sincos(angle: Lanes) -> tuple[Lanes, Lanes]:
    if not angle.sincos and isinstance(angle.vector, ir.LoadInstr):
        # A parameter's are asked for at every stage. Recorded beside its load, they can serve them all.
        with angle.trace.goto_block(angle.vector.parent):
            angle.sincos = _reduced_sincos(angle)
    return angle.sincos or _reduced_sincos(angle)


def _reduced_sincos(angle: Lanes) -> tuple[Lanes, Lanes]:
    shifted = angle * (2 / math.pi) + ROUNDER
    quarter_turns, quadrant = shifted - ROUNDER, shifted.as_bits()
    rest = angle - quarter_turns * HALF_PI_HIGH - quarter_turns * HALF_PI_LOW
    sine, cosine = _near_zero(rest, OCTANT)
    odd, far_half = quadrant << 63, quadrant << 62 & SIGN
    swapped = odd.top_bit()
    return (
        (swapped.select(cosine, sine).as_bits() ^ far_half).as_float(),
        (swapped.select(sine, cosine).as_bits() ^ far_half ^ odd).as_float(),
    )


def knowing(angle: Number, sine: Lanes, cosine: Lanes) -> Number:
    """The same angle, for which `sincos` returns these at no cost."""
    if isinstance(angle, Dual):
        return Dual(knowing(angle.value, sine, cosine), angle.slope)
    if not isinstance(angle, Lanes):
        return angle
    known = Lanes(angle.trace, angle.vector)
    known.sincos = sine, cosine
    return known


def turned(angle: Number, turn: Number, fit: Fit) -> Number:
    """`angle + turn`, knowing its sine and cosine by rotating those of `angle`. Right only where `turn` fits."""
    if isinstance(angle, Dual) or isinstance(turn, Dual):
        return Dual(turned(value_of(angle), value_of(turn), fit), slope_of(angle) + slope_of(turn))
    if not isinstance(angle, Lanes):
        return angle + turn
    (sine, cosine), (turn_sine, turn_cosine) = sincos(angle), _near_zero(turn, fit)
    return knowing(angle + turn, sine * turn_cosine + cosine * turn_sine, cosine * turn_cosine - sine * turn_sine)


def log(number: Lanes) -> Lanes:
    """Splits off the power of two nearest the number, then sums the series of artanh."""
    biased_exponent = (number * math.sqrt(2)).as_bits() >> 52
    exponent = (biased_exponent | 0x433 << 52).as_float() - (2.0**52 + 1023)
    mantissa = number * ((biased_exponent * -1 + 2046) << 52).as_float()
    ratio = (mantissa - 1) / (mantissa + 1)
    series = ratio * _polynomial(tuple(2 / (2 * term + 1) for term in range(10)), ratio * ratio)
    return (number > 0).select(exponent * math.log(2) + series, math.nan)


def _near_zero(angle: Lanes, fit: Fit) -> tuple[Lanes, Lanes]:
    square = angle * angle
    return angle + angle * square * _polynomial(fit.sine, square), 1 + square * _polynomial(fit.cosine, square)


def _polynomial(coefficients: tuple[float, ...], variable: Lanes) -> Lanes:
    total = coefficients[-1] * variable + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * variable + coefficient
    return total
