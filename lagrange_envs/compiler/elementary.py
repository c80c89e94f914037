"""Sine, cosine and logarithm as branch-free polynomials. libm's would serve one env at a time."""

import math

from lagrange_envs.compiler.lanes import Lanes

# Chebyshev fits in r², for |r| ≤ π/4, of (sin r − r)/r³ and (cos r − 1)/r². Errors stay below 3e-16.
SINE = (
    -0.16666666666666666,
    0.008333333333330946,
    -0.0001984126983675497,
    2.755731610068303e-06,
    -2.5051131455427946e-08,
    1.591810123027412e-10,
)
COSINE = (
    -0.49999999999999967,
    0.04166666666663089,
    -0.001388888888212255,
    2.4801582620550964e-05,
    -2.7555854928223973e-07,
    2.066546282098877e-09,
)
# π/2 in two parts. The first has 27 bits, so its multiples are exact for ten million turns even without FMA.
HALF_PI_HIGH, HALF_PI_LOW = 1.570796325802803, 9.920935796805404e-10
ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest whole number in the low bits
SIGN = 1 << 63


def sincos(angle: Lanes) -> tuple[Lanes, Lanes]:
    shifted = angle * (2 / math.pi) + ROUNDER
    quarter_turns, quadrant = shifted - ROUNDER, shifted.as_bits()
    rest = angle - quarter_turns * HALF_PI_HIGH - quarter_turns * HALF_PI_LOW
    square = rest * rest
    sine = rest + rest * square * _polynomial(SINE, square)
    cosine = 1 + square * _polynomial(COSINE, square)
    odd, far_half = quadrant << 63, quadrant << 62 & SIGN
    swapped = odd.top_bit()
    return (
        (swapped.select(cosine, sine).as_bits() ^ far_half).as_float(),
        (swapped.select(sine, cosine).as_bits() ^ far_half ^ odd).as_float(),
    )


def log(number: Lanes) -> Lanes:
    """Splits off the power of two nearest the number, then sums the series of artanh."""
    biased_exponent = (number * math.sqrt(2)).as_bits() >> 52
    exponent = (biased_exponent | 0x433 << 52).as_float() - (2.0**52 + 1023)
    mantissa = number * ((biased_exponent * -1 + 2046) << 52).as_float()
    ratio = (mantissa - 1) / (mantissa + 1)
    series = ratio * _polynomial(tuple(2 / (2 * term + 1) for term in range(10)), ratio * ratio)
    return (number > 0).select(exponent * math.log(2) + series, math.nan)


def _polynomial(coefficients: tuple[float, ...], variable: Lanes) -> Lanes:
    total = coefficients[-1] * variable + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * variable + coefficient
    return total
