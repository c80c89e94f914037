"""Users' symbols and names as ASCII LaTeX. Nothing in them is taken for a command."""

import re
import unicodedata

GREEK = dict(
    zip(
        "αβγδεϵζηθϑικλμµνξπρστυφϕχψωΓΔΘΛΞΠΣΥΦΨΩℓ",
        re.findall(
            r"\w+",
            "alpha beta gamma delta varepsilon epsilon zeta eta theta vartheta iota kappa lambda mu mu nu xi pi rho "
            "sigma tau upsilon varphi phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega ell",
        ),
        strict=True,
    )
)
MARKS = {"\u0307": "dot", "\u0308": "ddot", "\u0304": "bar", "\u0302": "hat", "\u0303": "tilde"}
ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030a": "r", "\u030c": "v"}
ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\^{}",
    "~": r"\~{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\`{}",
    "-": "-{}",
    "′": "'",
}


def symbol(text: str) -> str:
    """A letter with marks and a subscript is set as mathematics, and anything else as text."""
    text = unicodedata.normalize("NFD", text)
    letter, marks, rest = re.findall(f"(.?)([{''.join(MARKS)}]*)(.*)", text, re.DOTALL)[0]
    subscript = _subscript(rest)
    if subscript is None or not _is_letter(letter):
        is_rate = marks == "\N{COMBINING DOT ABOVE}"
        return rf"\dot{{{_text(letter + rest)}}}" if is_rate else _text(text)
    written = _letter(letter)
    for mark in marks:
        written = rf"\{MARKS[mark]}{{{written}}}"
    return f"{written}_{{{subscript}}}" if subscript else written


def width(text: str) -> float:
    """Of `symbol(text)`, in average letters, erring on the wide side."""
    return sum(_width(character) for character in unicodedata.normalize("NFD", text))


def _width(character: str) -> float:
    if character in MARKS or character in ACCENTS:
        return 0
    if _is_subscript(character):
        return 0.9
    if character in "mwMW" or character.isupper():
        return 1.8
    return 1 if character.isascii() or character in GREEK else 9


def _subscript(rest: str) -> str | None:
    """Of what follows a letter, as in m₁ and M_bo. None if it is more than a short subscript."""
    if not all(map(_is_subscript, rest)) and not re.fullmatch(r"_[^_]{1,3}", rest):
        return None
    plain = unicodedata.normalize("NFKC", rest).removeprefix("_")
    if re.fullmatch("[0-9]*", plain):
        return plain
    if _is_letter(plain):
        return _letter(plain)
    return rf"\mathrm{{{plain}}}" if plain.isascii() and plain.isalnum() else None


def _is_subscript(character: str) -> bool:
    return unicodedata.decomposition(character).startswith("<sub>")


def _is_letter(text: str) -> bool:
    return text in GREEK or (len(text) == 1 and text.isascii() and text.isalpha())


def _letter(letter: str) -> str:
    return f"\\{GREEK[letter]}" if letter in GREEK else letter


def _text(text: str) -> str:
    parts: list[str] = []
    for character in " ".join(text.split()):
        if character in ACCENTS and parts and parts[-1].isalpha():
            parts[-1] = f"\\{ACCENTS[character]}{{{parts[-1]}}}"
        else:
            parts.append(_character(character))
    return rf"\text{{{''.join(parts)}}}"


def _character(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character)
    if character in ESCAPES:
        return ESCAPES[character]
    if character in GREEK:
        return f"${_letter(character)}$"
    if character.isascii() and character.isprintable():
        return character
    if plain.isascii() and plain.isalnum():
        place = {"<sub>": "_", "<super>": "^"}.get(unicodedata.decomposition(character).partition(" ")[0])
        return f"${{}}{place}{{{plain}}}$" if place else plain
    return f"[U+{ord(character):04X}]"  # pdflatex has no glyph for it
