"""The smooth methods in SymPy."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import sympy as sp

from lagrange_envs.interop.methods import Method
from lagrange_envs.interop.symbols import expressions
from lagrange_envs.runtime.model import Model


def _where(condition: Any, if_true: Any, if_false: Any) -> Any:
    is_logical = all(isinstance(side, sp.logic.boolalg.Boolean) and not side.is_Symbol for side in (if_true, if_false))
    return sp.ITE(condition, if_true, if_false) if is_logical else sp.Piecewise((if_true, condition), (if_false, True))


OPERATIONS = {
    "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": operator.truediv,
    "negative": operator.neg, "absolute": sp.Abs, "less": sp.Lt, "less_equal": sp.Le, "equal": sp.Eq,
    "and": sp.And, "or": sp.Or, "xor": sp.Xor, "not": sp.Not, "where": _where, "ceil": sp.ceiling,
    "to_real": operator.pos,
    **{name: getattr(sp, name) for name in ("sqrt", "exp", "log", "sin", "cos", "atan2", "tanh", "floor")},
}  # fmt: skip


class Sympy:
    def evaluate(self, model: Model, method: Method, values: Sequence[Any], params: Mapping[str, Any]) -> list[Any]:
        entries = [
            _entries(name, value, size) for (name, size), value in zip(method.inputs.items(), values, strict=True)
        ]
        given = {name: _entries(f"params[{name!r}]", value, 1)[0] for name, value in params.items()}
        results = zip(expressions(model, method, entries, given, OPERATIONS, _constant), method.shapes, strict=True)
        return [sp.Matrix(*(*shape, 1)[:2], result) if shape else result[0] for result, shape in results]

    def step(self, *arguments: Any) -> NoReturn:
        raise ValueError("SymPy has no step, rollout or linearize: use `derivative` and its `jacobian`, or CasADi.")

    rollout = linearize = step


def _entries(name: str, value: Any, size: int) -> list[Any]:
    """Text is refused, as SymPy would run it as code."""
    listed = list(value) if isinstance(value, list | tuple | np.ndarray | sp.MatrixBase) else [value]
    try:
        entries = [_constant(each) if isinstance(each, float) else sp.sympify(each, strict=True) for each in listed]
    except sp.SympifyError:
        entries = []
    if len(entries) != size or not all(isinstance(entry, sp.Expr) and not entry.is_Matrix for entry in entries):
        raise ValueError(f"{name} must hold {size} expressions or numbers, not {value!r:.60}.")
    return entries


def _constant(number: Any) -> Any:
    """Halves and whole numbers stay exact, so that terms cancel and print well."""
    if isinstance(number, bool | np.bool_):
        return sp.true if number else sp.false
    return sp.Rational(int(2 * number), 2) if float(2 * number).is_integer() else sp.Float(number)


LIBRARY = Sympy()
