"""A system's M, C and G in LaTeX, from the text of its generated `REFERENCE`. It needs no SymPy."""

from lagrange_envs.latex.matrices import latex

__all__ = ["latex"]
