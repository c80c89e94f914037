"""How the operating point gives way to a steady load."""

import numpy as np
from scipy.linalg import block_diag

from lagrange_envs.control.operating_point import OperatingPoint
from lagrange_envs.runtime.model import Floats, Model

LEAST_WEIGHT = 1e-9
"""On a coordinate that costs nothing, as a share of all. An effort at its limit counts a hundred times that."""


def relief(model: Model, point: OperatingPoint, curvature: Floats) -> Floats:
    """(n + m, n): the change of pose and then of effort that balances each unit of load, at the pose's least cost."""
    n, limits = model.sizes[0], model.effort_limits
    a, b = model.linearize(*point, continuous=True)
    of_pose = curvature[:n, :n] / (np.trace(curvature[:n, :n]) or 1.0) + LEAST_WEIGHT * np.eye(n)
    # In these units the least cost is the least norm.
    units = block_diag(np.linalg.inv(np.linalg.cholesky(of_pose)).T, np.diag(limits) / LEAST_WEIGHT**0.5 / 10)
    mass = model.mass_matrix(point.state[:n])
    return -units @ np.linalg.pinv(np.hstack([a[n:, :n], b[n:]]) @ units, 1e-10) @ np.linalg.inv(mass)
