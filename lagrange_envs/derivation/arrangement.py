"""Arranges expressions so that little is left to compute once the parameters are known."""

from collections import defaultdict
from typing import Any

import sympy as sp

from lagrange_envs.derivation.expansion import expanded
from lagrange_envs.derivation.mechanism import Expression

Assignments = list[tuple[sp.Symbol, Expression]]


class Arrangement:
    """Straight-line code for some expressions: `constants`, then `steps`, then `results`.

    Constants depend on parameters alone, so kernels compute them outside their loops. Each joint angle's
    sine and cosine are taken once; those of sums follow by the angle-addition formulas.
    """

    def __init__(self, expressions: list[Expression], q: list[sp.Symbol], qd: list[sp.Symbol], variables: Any) -> None:
        self._q, self._qd, self._variables = q, qd, tuple(variables)
        self._constants: dict[Expression, sp.Symbol] = {}
        self._waves: dict[tuple[int, ...], tuple[sp.Symbol, sp.Symbol]] = {}
        self._shapes: dict[Expression, sp.Symbol] = {}
        self.angles: list[tuple[sp.Symbol, sp.Symbol, sp.Symbol]] = []
        """(sine, cosine, joint angle) for each call of sincos."""
        self._sums: Assignments = []

        arranged = [self._arranged(sp.sympify(expression)) for expression in expressions]
        shared, reduced = sp.cse([*self._shapes, *arranged], sp.numbered_symbols("t"), order="none")
        shapes = list(zip(self._shapes.values(), reduced, strict=False))
        self.steps = self._sums + _in_order_of_use(shared + shapes)
        self.results = reduced[len(shapes) :]
        shared, reduced = sp.cse(list(self._constants), sp.numbered_symbols("j"), order="none")
        self.constants = shared + list(zip(self._constants.values(), reduced, strict=True))

    def operations(self) -> int:
        """Arithmetic that depends on the state, without the sines and cosines."""
        return int(sp.count_ops([value for _, value in self.steps]) + sp.count_ops(self.results))

    def _arranged(self, expression: Expression) -> Expression:
        """Group as Σ shape(q) · polynomial(q̇), so that a shape common to several entries is computed once."""
        if not expression.has(*self._variables):
            return self._constant(expression)
        if not expression.has(*self._q, *self._qd):
            return expression
        groups: Any = defaultdict(lambda: defaultdict(lambda: sp.S.Zero))
        for term in sp.Add.make_args(expanded(expression)):
            positional, rates = term.as_independent(*self._qd, as_Add=False)
            constant, varying = positional.as_independent(*self._variables, as_Add=False)
            multiples, parts = self._split_wave(varying)
            for factor, basis in parts:
                groups[multiples, rates][basis] += constant * factor
        polynomials: Any = defaultdict(lambda: sp.S.Zero)
        for (_, rates), coefficients in groups.items():
            scale = _common_number(list(coefficients.values()))
            shape = sum(self._constant(value / scale) * basis for basis, value in coefficients.items())
            polynomials[self._shape(shape) if rates != 1 else shape] += scale * rates
        return sp.Add(*(shape * sp.factor_terms(rates) for shape, rates in polynomials.items()))

    def _split_wave(self, factor: Expression) -> tuple[tuple[int, ...], list[tuple[Expression, Expression]]]:
        """A factor's sine or cosine of (whole multiples of q + phase), as [(constant, function of q)]."""
        for wave in sp.Mul.make_args(factor):
            if isinstance(wave, sp.sin | sp.cos):
                multiples = [wave.args[0].diff(value) for value in self._q]
                phase = wave.args[0] - sp.Matrix(multiples).dot(self._q)
                if all(multiple.is_Integer for multiple in multiples) and not phase.has(*self._variables):
                    sign = 1 if next(multiple for multiple in multiples if multiple) > 0 else -1
                    key = tuple(int(sign * multiple) for multiple in multiples)
                    sine, cosine = self._wave(key)
                    sine, rest = sign * sine, factor / wave
                    if isinstance(wave, sp.sin):
                        parts = [(sp.cos(phase), sine), (sp.sin(phase), cosine)]
                    else:
                        parts = [(sp.cos(phase), cosine), (-sp.sin(phase), sine)]
                    return key, [(constant, rest * basis) for constant, basis in parts if constant != 0]
        return (), [(sp.S.One, factor)]

    def _wave(self, multiples: tuple[int, ...]) -> tuple[sp.Symbol, sp.Symbol]:
        """Symbols for the sine and cosine of Σ multiples[i] · q[i]: s01 is sin(q₀ + q₁), s0m1 is sin(q₀ − q₁)."""
        if multiples not in self._waves:
            label = "".join(f"m{i}" * -count if count < 0 else f"{i}" * count for i, count in enumerate(multiples))
            sine, cosine = sp.symbols(f"s{label} c{label}")
            last = max(i for i, count in enumerate(multiples) if count)
            sign = 1 if multiples[last] > 0 else -1
            rest = tuple(count - sign * (i == last) for i, count in enumerate(multiples))
            if any(rest):
                rest_sine, rest_cosine = self._wave(rest)
                last_sine, last_cosine = self._wave(tuple(int(i == last) for i in range(len(multiples))))
                self._sums.append((sine, rest_sine * last_cosine + sign * rest_cosine * last_sine))
                self._sums.append((cosine, rest_cosine * last_cosine - sign * rest_sine * last_sine))
            else:
                self.angles.append((sine, cosine, self._q[last]))
            self._waves[multiples] = sine, cosine
        return self._waves[multiples]

    def _constant(self, value: Expression) -> Expression:
        value = expanded(value)
        if value.could_extract_minus_sign():
            return -self._constant(-value)
        if value.is_Atom:
            return value
        return self._constants.setdefault(sp.factor_terms(value), sp.Symbol(f"k{len(self._constants)}"))

    def _shape(self, shape: Expression) -> Expression:
        if shape.could_extract_minus_sign():
            return -self._shape(-shape)
        return shape if shape.is_Atom else self._shapes.setdefault(shape, sp.Symbol(f"h{len(self._shapes)}"))


def _common_number(values: list[Expression]) -> Expression:
    return expanded(sp.Add(*(value * sp.Dummy() for value in values))).as_content_primitive()[0] or 1


def _in_order_of_use(assignments: Assignments) -> Assignments:
    values, ordered = dict(assignments), dict[sp.Symbol, Expression]()

    def place(name: sp.Symbol) -> None:
        for needed in sorted(values[name].free_symbols & values.keys() - ordered.keys(), key=str):
            place(needed)
        ordered[name] = values[name]

    for name in values:
        place(name)
    return list(ordered.items())
