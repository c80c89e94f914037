"""The derived equations in compact textbook form, as plain Unicode text."""

import re
from collections import defaultdict
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from lagrange_envs.derivation.expansion import expanded
from lagrange_envs.derivation.lagrange import Derivation
from lagrange_envs.derivation.mechanism import Expression, subscript

SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


def textbook_form(d: Derivation) -> dict[str, Any]:
    """The `REFERENCE` of a generated file: each symbol's meaning, and sections that map left sides to right sides."""
    mechanism = d.mechanism
    letter, size = mechanism.mass_letter, len(d.q)
    notation = dict(mechanism.notation) | dict(zip(d.tip_symbols, "xy", strict=True))
    accelerations = [sp.Dummy() for _ in d.q]
    for acceleration, rate in zip(accelerations, d.qd, strict=True):
        notation[acceleration] = notation[rate].replace("\N{COMBINING DOT ABOVE}", "\N{COMBINING DIAERESIS}")
    write = _Writer(notation, d.q, [*accelerations, *d.qd, *d.forces.inputs])

    def label(name: str, *indices: int) -> str:
        return name + subscript("".join(str(index + mechanism.first_index) for index in indices))

    def mass_entry(i: int, j: int) -> str:
        """By way of a later diagonal entry, where it holds all of that one's terms."""
        if i > j:
            return label(letter, j, i)
        terms = set(sp.Add.make_args(d.mass[i, j]))
        for k in range(max(i + 1, j), size):
            if set(sp.Add.make_args(d.mass[k, k])) <= terms:
                rest = write(d.mass[i, j] - d.mass[k, k])
                return f"{label(letter, k, k)} + {rest}".replace("+ −", "− ").removesuffix(" + 0")
        return write(d.mass[i, j])

    def forces_on(i: int) -> str:
        return label("τ", i) if d.forces.total[i] == 0 else f"{label('τ', i)} + {label('Q', i)}"

    pairs = [(i, j) for i in range(size) for j in range(size)]
    motion = d.mass * sp.Matrix(accelerations) + d.bias
    lagrangian = {"L": "T − V", "T": write(d.kinetic), "V": write(d.potential)}
    if d.linear != 0:
        lagrangian |= {"L": "T + A − V", "A": write(d.linear)}
    sections = {
        "Lagrangian": lagrangian,
        "Mass matrix": {label(letter, i, j): mass_entry(i, j) for i, j in pairs},
        "Coriolis matrix": {label("C", i, j): write(d.coriolis[i, j]) for i, j in pairs},
        "Gravity forces": {label("G", i): write(d.gravity[i]) for i in range(size)},
        "Applied forces": {label("Q", i): write(force) for i, force in enumerate(d.forces.total) if force != 0},
        "Equations of motion": {forces_on(i): write(motion[i]) for i in range(size)},
        "Tip": {"x_tip": write(d.tip[0]), "y_tip": write(d.tip[1])},
    }
    symbols = {symbol.name: text for symbol, text in mechanism.notation.items() if text != symbol.name}
    return {
        "symbols": symbols,
        "mass_letter": letter,
        "sections": {title: entries for title, entries in sections.items() if entries},
    }


class _Writer(StrPrinter):
    """Writes sums grouped by rates, then by functions of position, with common factors taken out."""

    def __init__(self, notation: dict[sp.Symbol, str], q: list[sp.Symbol], rates: list[sp.Symbol]) -> None:
        super().__init__({"order": "none"})
        self.notation, self.q, self.rates = notation, q, rates

    def __call__(self, expression: Expression) -> str:
        text = re.sub(r"\*\*(\d+)", lambda power: power[1].translate(SUPERSCRIPTS), self._grouped(expression))
        text = text.replace("**", "^").replace("*", " ").replace("+ -", "- ").replace("-", "−")
        return re.sub(r"(?<!\w)1/2 ", "½ ", text)

    def _grouped(self, expression: Expression) -> str:
        by_rates = self._collected(expression, self.rates)
        by_factor: dict[Expression, Expression] = defaultdict(lambda: sp.S.Zero)
        for rates, factor in by_rates.items():
            number, rest = factor.as_content_primitive()
            sign = -1 if all(term.could_extract_minus_sign() for term in sp.Add.make_args(rest)) else 1
            by_factor[expanded(sign * rest)] += sign * number * rates
        terms = [self._term(self._positional(factor), factor, rates) for factor, rates in by_factor.items()]
        return " + ".join(terms) or "0"

    def _term(self, parts: list[str], factor: Expression, rates: Expression) -> str:
        number, rates = sp.factor_terms(rates).as_coeff_Mul()
        if rates == 1 and abs(number) == 1:
            return " + ".join(self._positional(number * factor))
        lead = {1: "", -1: "-"}.get(number, f"{number} ")
        body = parts[0] if len(parts) == 1 else f"[{' + '.join(parts)}]"
        return lead + " ".join(filter(None, ("" if body == "1" else body, self._factor(rates))))

    def _positional(self, expression: Expression) -> list[str]:
        parts = []
        for shape, constant in self._collected(expression, self.q).items():
            if shape == 1:
                parts += [self._product(term) for term in constant.as_ordered_terms()]
            else:
                parts.append(self._product(sp.factor_terms(constant), shape))
        return parts

    def _product(self, constant: Expression, shape: Expression = 1) -> str:
        number, constant = constant.as_coeff_Mul()
        factors = sorted(sp.Mul.make_args(constant), key=self._rank)
        factors += sorted(sp.Mul.make_args(sp.sympify(shape)), key=self._rank)
        text = " ".join(filter(None, map(self._factor, factors)))
        return {1: "", -1: "-"}.get(number, f"{number} ") + text if text else str(number)

    def _rank(self, factor: Expression) -> tuple[bool, bool, bool, str]:
        """Masses first and functions last, as textbooks write them."""
        text = self._print(factor)
        return factor.is_Function, factor.is_Add, not text.lower().startswith("m"), text

    def _factor(self, factor: Expression) -> str:
        return "" if factor == 1 else f"({self._print(factor)})" if factor.is_Add else self._print(factor)

    def _collected(self, expression: Expression, symbols: list[sp.Symbol]) -> dict[Expression, Expression]:
        groups: dict[Expression, Expression] = defaultdict(lambda: sp.S.Zero)
        for term in sp.Add.make_args(expanded(expression)):
            if term != 0:
                rest, key = term.as_independent(*symbols, as_Add=False)
                groups[key] += rest

        def order(key: Expression) -> tuple[Any, ...]:
            used = [index for index, symbol in enumerate(symbols) if key.has(symbol)]
            return (key == 1) == (symbols is self.rates), used, self._print(key)

        return {key: groups[key] for key in sorted(groups, key=order)}

    def _print_Add(self, total: sp.Add, order: Any = None) -> str:
        def rank(term: Expression) -> tuple[Any, ...]:
            return term.could_extract_minus_sign(), not term.has(*self.q), self._print(term.as_coeff_Mul()[1])

        return " + ".join(self._product(term) for term in sorted(total.args, key=rank))

    def _print_Choice(self, choice: Expression) -> str:
        return "({1} if {0} > 0, else {2})".format(*map(self._print, choice.args))

    def _print_Power(self, call: Expression) -> str:
        return self._print(sp.Pow(*call.args, evaluate=False))

    def _print_Symbol(self, symbol: sp.Symbol) -> str:
        return self.notation[symbol]

    _print_Dummy = _print_Symbol
