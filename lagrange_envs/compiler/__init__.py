"""Turns plain Python arithmetic into numba kernels that step many envs with each instruction.

A kernel's body runs once, on `Lanes`, which record what is done to them. docs/architecture.md has the tour.
"""
