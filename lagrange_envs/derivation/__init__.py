"""Offline: a SymPy description → Lagrange's equations → a generated Python file. Needs the `derive` extra."""

from lagrange_envs.extras import require

require("sympy", "derive")

from lagrange_envs.derivation.files import derive, generated_path, generated_source  # noqa: E402
from lagrange_envs.derivation.mechanism import Mechanism, direction, point  # noqa: E402

__all__ = ["Mechanism", "derive", "direction", "generated_path", "generated_source", "point"]
