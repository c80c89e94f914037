"""Parameters from measured positions and efforts, by multiple shooting."""

from lagrange_envs.identification.fit import Fit, identify

__all__ = ["Fit", "identify"]
