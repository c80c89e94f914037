"""Reads an expression as `derivation/notation.py` writes it, and sets it in pieces between which a line may break."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from lagrange_envs.latex import symbols

RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹"
NUMBER = r"[0-9]+(?:\.[0-9]*)?(?:e[−+]?[0-9]+)?"
FUNCTIONS = {name: f"\\{name}" for name in ("sin", "cos", "tan", "cot", "sec", "csc", "sinh", "cosh", "tanh", "exp")}
FUNCTIONS |= {"log": r"\ln", "asin": r"\arcsin", "acos": r"\arccos", "atan": r"\arctan"}
CONSTANTS = {"½": r"\tfrac{1}{2}", "pi": r"\pi", "E": r"\mathrm{e}"}
WIDEST_WHOLE = 30
"""A wider fraction or root is written as a power, which can be broken."""
BETWEEN_FACTORS = 3
"""The penalty for a break there. Between terms it is 0, and each enclosing bracket adds 1, or 4 if it is short."""


class Piece(NamedTuple):
    tex: str
    width: float
    """In average letters."""
    penalty: int | None = None
    """For a break before it. None forbids one."""


Pieces = list[Piece]


def joined(pieces: Pieces) -> str:
    return "".join(piece.tex for piece in pieces).strip()


def width(pieces: Pieces) -> float:
    return sum(piece.width for piece in pieces)


def typeset(text: str, known: Iterable[str]) -> Pieces:
    """`known` are the symbols, which may be any text."""
    reader = _Reader(text, known)
    pieces = reader.sum()
    reader.expect(r"\Z")
    return pieces


class _Reader:
    """By recursive descent. A space multiplies, with the precedence of `/`."""

    def __init__(self, text: str, known: Iterable[str]) -> None:
        self._text, self._place = text, 0
        self._symbols = {_as_written(symbol): symbol for symbol in known}
        longest_first = "|".join(map(re.escape, sorted(self._symbols, key=len, reverse=True)))
        self._symbol = rf"(?:{longest_first})(?=[ )\],^/{RAISED}]|\Z)"

    def take(self, pattern: str) -> str | None:
        match = re.compile(pattern).match(self._text, self._place)
        if match is None:
            return None
        self._place = match.end()
        return match[0]

    def expect(self, pattern: str) -> str:
        if (found := self.take(pattern)) is None:
            rest = self._text[self._place :]
            raise ValueError(f"Cannot read the equations at {rest!r:.40}: a symbol may look like an operator there.")
        return found

    def sum(self) -> Pieces:
        pieces = self._product()
        while sign := self.take(" [+−] "):
            pieces += [Piece(sign.replace("−", "-"), 2.5, 0), *self._product()]
        return pieces

    def _product(self) -> Pieces:
        sign = [Piece("-", 1.6)] if self.take(f"(?!{self._symbol})−") else []
        factors = [self._power()]
        while operator := self.take(r"/| (?![+−>] |if )"):
            if operator == "/":
                factors[-1] = _fraction(factors[-1], self._power())
            else:
                factors.append(self._power())
        pieces = sign + factors[0]
        for factor in factors[1:]:
            pieces += [_times(pieces[-1], factor[0]), *factor]
        return pieces

    def _power(self) -> Pieces:
        pieces = self._atom()
        while found := self.take(rf"\^|[{RAISED}]+(?:\.[0-9]+(?:e[−+]?[0-9]+)?)?"):
            plain = found.translate(str.maketrans(RAISED, "0123456789"))
            pieces = _raised(pieces, _bare(self._atom()) if found == "^" else _number(plain))
        return pieces

    def _atom(self) -> Pieces:
        if found := self.take(self._symbol):
            return [Piece(symbols.symbol(self._symbols[found]), symbols.width(self._symbols[found]))]
        if found := self.take(NUMBER):
            return _number(found)
        if found := self.take(r"[(\[]"):
            return self._group(found)
        if found := self.take(r"[A-Za-z]\w*\("):
            return self._call(found[:-1])
        return [Piece(CONSTANTS[self.expect("|".join(CONSTANTS))], 1.5)]

    def _group(self, opening: str) -> Pieces:
        pieces = self.sum()
        if self.take(" if "):
            pieces += [Piece(r" \text{ if } ", 3, 0), *self.sum()]
            self.expect(" > 0, else ")
            pieces += [Piece(" > 0,", 4.5), Piece(r" \text{ else } ", 5, 0), *self.sum()]
        return _enclosed(pieces, opening, self.expect(r"[)\]]"))

    def _call(self, name: str) -> Pieces:
        pieces = self.sum()
        while self.take(", "):
            pieces += [Piece(",", 1), Piece(" ", 0, 0), *self.sum()]
        self.expect(r"\)")
        if name != "sqrt":
            return [Piece(FUNCTIONS.get(name, rf"\operatorname{{{name}}}"), len(name)), *_enclosed(pieces)]
        if width(pieces) > WIDEST_WHOLE:
            return _raised(_enclosed(pieces), [Piece("1/2", 3)])
        return [Piece(rf"\sqrt{{{joined(pieces)}}}", width(pieces) + 2)]


def _as_written(symbol: str) -> str:
    """The reference's own replacements reach into symbols too."""
    text = re.sub(r"\*\*(\d+)", lambda power: power[1].translate(str.maketrans("0123456789", RAISED)), symbol)
    text = text.replace("**", "^").replace("*", " ").replace("+ -", "- ").replace("-", "−")
    return re.sub(r"(?<!\w)1/2 ", "½ ", text)


def _times(left: Piece, right: Piece) -> Piece:
    if re.match(r"\\tfrac|[0-9]", right.tex):
        return Piece(r" \cdot ", 1.5, BETWEEN_FACTORS)
    is_wordy = left.tex.startswith(r"\text") or right.tex.startswith(r"\text")
    return Piece(r"\;", 0.6, BETWEEN_FACTORS) if is_wordy else Piece(r"\,", 0.4, BETWEEN_FACTORS)


def _number(text: str) -> Pieces:
    digits, _, exponent = text.replace("−", "-").partition("e")
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    return [Piece(rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else digits, len(digits) + 7 * bool(exponent))]


def _enclosed(pieces: Pieces, opening: str = "(", closing: str = ")") -> Pieces:
    more = 1 if width(pieces) > WIDEST_WHOLE else 4
    deeper = [piece if piece.penalty is None else piece._replace(penalty=piece.penalty + more) for piece in pieces]
    return [Piece(opening, 0.8), *deeper, Piece(closing, 0.8)]


def _bare(pieces: Pieces) -> Pieces:
    """A factor without its parentheses."""
    is_group = pieces[0].tex == "(" and pieces[-1].tex == ")"
    return pieces[1:-1] if is_group else pieces


def _raised(base: Pieces, exponent: Pieces) -> Pieces:
    is_enclosed = base[0].tex == "(" and base[-1].tex == ")"
    is_simple = len(base) == 1 and not re.match(r"\\t?frac|[0-9.]+ \\cdot", base[0].tex)
    if not is_enclosed and not is_simple:
        base = _enclosed(base)
    return [*base, Piece(f"^{{{joined(exponent)}}}", 0.9 * width(exponent))]


def _fraction(above: Pieces, below: Pieces) -> Pieces:
    if max(width(above), width(below)) > WIDEST_WHOLE:
        inverse = _raised(_enclosed(_bare(below)), [Piece("-1", 2.5)])
        return inverse if joined(above) == "1" else [*above, _times(above[-1], inverse[0]), *inverse]
    top, bottom = joined(_bare(above)), joined(_bare(below))
    command = "tfrac" if (top + bottom).isdigit() else "frac"
    return [Piece(rf"\{command}{{{top}}}{{{bottom}}}", max(width(above), width(below)) + 0.5)]
