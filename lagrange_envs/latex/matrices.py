"""Lays out M, C and G so that they fit a page."""

from collections.abc import Iterator, Mapping

from lagrange_envs.latex.expressions import Pieces, joined, typeset, width
from lagrange_envs.latex.symbols import symbol
from lagrange_envs.physics.equations import Equations, state_names
from lagrange_envs.physics.parameters import parameter_names

LINE = 56
"""In average letters: what fits beside a left side in the 345 pt of the `article` class."""
MOST_JOINTS = 10
"""amsmath's matrices have no more columns."""


def latex(equations: Equations) -> str:
    """For the body of a document that uses amsmath. Comments at the top say what each symbol stands for."""
    reference, size = equations.REFERENCE, len(equations.JOINTS)
    if size > MOST_JOINTS:
        raise ValueError(f"A system needs {MOST_JOINTS} joints or fewer to be printed in LaTeX, and this has {size}.")
    names = [*state_names(equations), *parameter_names(equations), *(each.name for each in equations.INPUTS)]
    notation = {name: reference["symbols"].get(name, name) for name in names}
    sections, known, letter = reference["sections"], set(notation.values()), symbol(reference["mass_letter"])
    coordinates = r" \\ ".join(symbol(notation[name]) for name in names[:size])
    forces = r"\tau + Q" if "Applied forces" in sections else r"\tau"
    motion = rf"{letter}(q)\,\ddot{{q}} + C(q, \dot{{q}})\,\dot{{q}} + G(q) + B\,\dot{{q}} = {forces}"
    lines = [
        *_display([rf"{motion}, \qquad q = \begin{{bmatrix}} {coordinates} \end{{bmatrix}}"]),
        *_matrix(f"{letter}(q)", sections["Mass matrix"], size, known),
        *_matrix(r"C(q, \dot{q})", sections["Coriolis matrix"], size, known),
        *_matrix("G(q)", sections["Gravity forces"], 1, known),
    ]
    body = "\n".join(lines)
    used = {name: symbol(text) for name, text in notation.items() if symbol(text) in body}
    legend = [f"% {tex}: {name.encode('ascii', 'backslashreplace').decode()}" for name, tex in used.items()]
    return "\n".join([r"% Needs \usepackage{amsmath}. B holds the damping on its diagonal.", *legend, body])


def _matrix(name: str, entries: Mapping[str, str], columns: int, known: set[str]) -> Iterator[str]:
    """In full if that fits. Otherwise by its entries' labels, which are then defined one by one."""
    labels = entries.keys() - known

    def original(label: str) -> str:
        return original(entries[label]) if entries[label] in labels else label

    cells = [original(label) for label in entries]
    written = {label: typeset(entries[label], [*known, *entries]) for label in entries if label in cells}
    widest = [max(width(written[label]) for label in cells[column::columns]) for column in range(columns)]
    refers = any(label in entries[other] for label in labels for other in written)
    is_whole = sum(widest) + 2 * columns <= LINE and not refers
    texts = [joined(written[label]) if is_whole or entries[label] == "0" else symbol(label) for label in cells]
    rows = [" & ".join(texts[first : first + columns]) for first in range(0, len(texts), columns)]
    # The braces keep a row that starts with [ from being read as an option of the \\ before it.
    rows = [f"{{}}{row}" if row.startswith("[") else row for row in rows]
    yield from _display([rf"{name} = \begin{{bmatrix}}", *_rows(rows), r"\end{bmatrix}"])
    defined = [label for label in written if entries[label] != "0"]
    if defined and not is_whole:
        yield r"{\allowdisplaybreaks\begin{align*}"
        yield from _rows([line for label in defined for line in _definition(symbol(label), written[label])])
        yield r"\end{align*}}%"


def _display(lines: list[str]) -> list[str]:
    return [r"\begin{equation*}", *lines, r"\end{equation*}"]


def _rows(rows: list[str]) -> list[str]:
    return [rf"  {row} \\" for row in rows[:-1]] + [f"  {rows[-1]}"]


def _definition(label: str, pieces: Pieces) -> Iterator[str]:
    lead = f"{label} &= "
    while pieces:
        end = _line_end(pieces)
        yield lead + joined(pieces[:end])
        lead, pieces = r"&\quad {}", pieces[end:]
        if pieces and pieces[0].tex in (r"\,", r"\;"):
            pieces[0] = pieces[0]._replace(tex=r"\cdot ", width=1.5)


def _line_end(pieces: Pieces) -> int:
    """The best break: late in the line, and between the outermost terms."""
    if width(pieces) <= LINE:
        return len(pieces)
    breaks = {
        index: width(pieces[:index]) - 15 * piece.penalty
        for index, piece in enumerate(pieces[: 4 * LINE])
        if index and piece.penalty is not None
    }
    fitting = [index for index in breaks if width(pieces[:index]) <= LINE]
    return max(fitting, key=breaks.__getitem__) if fitting else min(breaks, default=len(pieces))
