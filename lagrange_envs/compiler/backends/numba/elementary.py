"""Elementary functions as branch-free polynomials. libm's would serve one env at a time."""

import math
from typing import Any, NamedTuple

from lagrange_envs.compiler.angles import SMALL_TURN, TINY_TURN
from lagrange_envs.compiler.control import where
from lagrange_envs.compiler.graph import Node, apply
from lagrange_envs.compiler.kinds import Kind

OCTANT = math.pi / 4


class Fit(NamedTuple):
    """Chebyshev fits in r² of (sin r − r)/r³ and (cos r − 1)/r²."""

    sine: tuple[float, ...]
    cosine: tuple[float, ...]


class Format(NamedTuple):
    bits: int
    mantissa: int
    half_pi: tuple[float, ...]
    """In parts. All but the last are short, so that their multiples are exact even without fused multiply-adds."""
    fits: dict[float, Fit]
    """By the largest |r| that each serves."""
    log_terms: int
    exp_terms: int
    arctangent: tuple[float, ...]
    """A Chebyshev fit in r² of (atan r − r)/r³, for |r| up to tan(π/8)."""

    @property
    def bias(self) -> int:
        return 2 ** (self.bits - self.mantissa - 2) - 1


# fmt: off
FORMATS = {
    # Errors stay below 3e-16 in the octant, and 3e-15 for turns.
    "float64": Format(64, 52, (1.570796325802803, 9.920935796805404e-10), {
        OCTANT: Fit(
            (-0.16666666666666666, 0.008333333333330946, -0.0001984126983675497, 2.755731610068303e-06,
             -2.5051131455427946e-08, 1.591810123027412e-10),
            (-0.49999999999999967, 0.04166666666663089, -0.001388888888212255, 2.4801582620550964e-05,
             -2.7555854928223973e-07, 2.066546282098877e-09),
        ),
        SMALL_TURN: Fit(
            (-0.1666666666666637, 0.008333333331805479, -0.00019841257617613103, 2.7526021333363912e-06),
            (-0.4999999999999672, 0.04166666664986268, -0.0013888875444629403, 2.4767163069662162e-05),
        ),
        TINY_TURN: Fit((-0.1666666666651884, 0.008333284892876857), (-0.499999999989652, 0.04166632758375878)),
    }, 10, 13, (
        -0.3333333333333333, 0.1999999999999552, -0.14285714284666542, 0.11111111015256361,
        -0.09090904578123903, 0.07692183190826087, -0.06664511447381948, 0.0585814891280221,
        -0.0508544973794026, 0.03923165829558719, -0.01917688711906226,
    )),
    # Errors stay below 5e-8.
    "float32": Format(32, 23, (1.5703125, math.pi / 2 - 1.5703125), {
        OCTANT: Fit(
            (-0.1666666466231438, 0.008332748270629749, -0.00019587890880412386),
            (-0.49999999969119313, 0.04166665064451703, -0.0013887589155600576, 2.4463788293265746e-05),
        ),
        SMALL_TURN: Fit((-0.16666656986952275, 0.008320941954102525), (-0.4999993225880219, 0.0415799458317229)),
        TINY_TURN: Fit((-1 / 6,), (-1 / 2,)),
    }, 5, 7, (
        -0.3333333176116852, 0.19999540483648964, -0.1426395559798464, 0.10743731490791084,
        -0.06451928208121749,
    )),
}
# fmt: on


def sincos(angle: Node, form: Format) -> tuple[Any, Any]:
    rounder = 1.5 * 2.0**form.mantissa  # adding it leaves the nearest whole number in the low bits
    shifted = fused(angle, 2 / math.pi, rounder)
    quarter_turns, quadrant, rest = shifted - rounder, _bits(shifted), angle
    for part in form.half_pi:
        rest = fused(quarter_turns, -part, rest)
    sine, cosine = _near_zero(rest, form.fits[OCTANT])
    odd = apply("shift_left", quadrant, form.bits - 1)
    far_half = apply("shift_left", quadrant, form.bits - 2) & -(2 ** (form.bits - 1))
    sine, cosine = where(odd < 0, (cosine, sine), (sine, cosine))
    return _real(_bits(sine) ^ far_half), _real(_bits(cosine) ^ far_half ^ odd)


def rotated(sine: Any, cosine: Any, turn: Node, fit: Fit) -> tuple[Any, Any]:
    turn_sine, turn_cosine = _near_zero(turn, fit)
    return fused(cosine, turn_sine, sine * turn_cosine), fused(-sine, turn_sine, cosine * turn_cosine)


def log(number: Node, form: Format) -> Any:
    """Splits off the power of two nearest the number, then sums the series of artanh."""
    # Scaling towards 1 keeps subnormal and huge numbers within the exponents that can be built below.
    scale, shift = where(number < 1, (2.0**60, -60.0), (2.0**-60, 60.0))
    scaled = number * scale
    biased = apply("shift_right", _bits(scaled * math.sqrt(2)), form.mantissa)
    exponent = _real(biased | (form.bias + form.mantissa) << form.mantissa) - (2.0**form.mantissa + form.bias) + shift
    mantissa = scaled * _real(apply("shift_left", 2 * form.bias - biased, form.mantissa))
    ratio = (mantissa - 1) / (mantissa + 1)
    series = ratio * _polynomial(tuple(2 / (2 * term + 1) for term in range(form.log_terms)), ratio * ratio)
    special = where(number == 0, -math.inf, where(number > 0, math.inf, math.nan))
    return where((number > 0) & (number < math.inf), fused(exponent, math.log(2), series), special)


def atan2(y: Any, x: Any, form: Format) -> Any:
    """Folds the point to within π/8 of the x axis, and unfolds its angle there."""
    graph = next(value.graph for value in (y, x) if isinstance(value, Node))
    y, x = (value if isinstance(value, Node) else graph.variable(value) for value in (y, x))
    is_steep = abs(y) > abs(x)
    short, long = where(is_steep, (abs(x), abs(y)), (abs(y), abs(x)))
    slope = where(short == long, 1.0 * (long > 0), short / long)  # which settles 0/0 and ∞/∞
    rest, start = where(slope > math.tan(OCTANT / 2), ((slope - 1) / (slope + 1), OCTANT), (slope, 0.0))
    square = rest * rest
    angle = start + fused(rest * square, _polynomial(form.arctangent, square), rest)
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return _with_sign_of(y, where(_bits(x) < 0, math.pi - angle, angle), form)


def tanh(number: Node, form: Format) -> Any:
    """From exp(2|x|) − 1, whose series is summed without its 1, so that small numbers keep their digits."""
    double = where(abs(number) > 20, 40.0, 2 * abs(number))  # tanh 20 rounds to 1
    rounder = 1.5 * 2.0**form.mantissa
    shifted = fused(double, 1 / math.log(2), rounder)
    rest = fused(shifted - rounder, -math.log(2), double)
    power_of_two = _real(apply("shift_left", _bits(shifted) + form.bias, form.mantissa))
    series = rest * _polynomial(tuple(1 / math.factorial(term + 1) for term in range(form.exp_terms)), rest)
    growth = fused(power_of_two, series, power_of_two - 1)
    return _with_sign_of(number, growth / (growth + 2), form)


def fraction(integer: Node, form: Format) -> Any:
    leading = apply("shift_right", integer, 64 - form.mantissa)
    return _real(integer.graph.node("narrow", (leading,), Kind.BITS) | form.bias << form.mantissa) - 1


def fused(a: Any, b: Any, c: Any) -> Node:
    """a · b + c, rounded once where the CPU can."""
    graph = next(value.graph for value in (a, b, c) if isinstance(value, Node))
    return graph.node("fused", tuple(graph.promoted(value, Kind.REAL) for value in (a, b, c)), Kind.REAL)


def _bits(real: Node) -> Node:
    return real.graph.node("reinterpret", (real,), Kind.BITS)


def _real(bits: Node) -> Node:
    return bits.graph.node("reinterpret", (bits,), Kind.REAL)


def _with_sign_of(signed: Node, size: Node, form: Format) -> Node:
    return _real(_bits(size) | _bits(signed) & -(2 ** (form.bits - 1)))


def _near_zero(angle: Node, fit: Fit) -> tuple[Any, Any]:
    square = angle * angle
    return fused(angle * square, _polynomial(fit.sine, square), angle), fused(
        square, _polynomial(fit.cosine, square), 1
    )


def _polynomial(coefficients: tuple[float, ...], variable: Node) -> Any:
    total: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = fused(total, variable, coefficient)
    return total
