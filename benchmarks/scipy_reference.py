"""A step by SciPy's integrator and its events. It takes M, the bias and the soil's size from a model, and no more."""

import numpy as np
from scipy.integrate import solve_ivp
from scipy.optimize import nnls

STILL = 1e-7
"""A rate at which a joint on its stop counts as resting. It grows with each event, so ever smaller bounces end."""
CREEP = 1e-5
"""The speed in m/s below which the soil acts as a very stiff damper, in place of sticking."""


def pushed_out(mass, x, ways):
    """x after the least pushes that leave no joint going against its way out of a stop: +1, −1, or 0 for none."""
    if not ways.any():
        return x
    root, normals = np.linalg.cholesky(mass), np.diag(ways)[:, ways != 0]
    pushes, _ = nnls(np.linalg.solve(root, normals), -root.T @ x)
    return x + np.linalg.solve(mass, normals @ pushes)


def exact_step(model, state, effort):
    """For a system whose joints are all driven, without friction."""
    size, (low, high), time = len(state) // 2, model.joint_limits.T, 0.0
    q, qd = np.split(np.array(state, float), 2)

    def derivative(_, x):
        q, qd = x[:size], x[size:]
        speed = np.linalg.norm(model.tip_jacobian(q) @ qd)
        forces = effort + model.contact_forces(q, qd) * speed / np.hypot(speed, CREEP)
        return [*qd, *pushed_out(model.mass_matrix(q), model.forward_dynamics(q, qd, forces), resting)]

    def impact(_, x):
        gaps = np.minimum(x[:size] - low, high - x[:size])
        return np.where(resting, 1.0, gaps + 1e-13).min()

    def lift_off(_, x):
        return (resting * x[size:]).max() - 2 * still

    impact.terminal = lift_off.terminal = True
    still = STILL
    while time < model.dt:
        still *= 1.05
        ways = 1.0 * (q < low + 1e-12) - (q > high - 1e-12)
        q, qd = np.where(ways > 0, low, np.where(ways < 0, high, q)), pushed_out(model.mass_matrix(q), qd, ways)
        resting = ways * (ways * qd < still)
        qd = np.where(resting, 0.0, qd)
        course = solve_ivp(
            derivative, (time, model.dt), [*q, *qd], "LSODA", events=(impact, lift_off), rtol=1e-9, atol=1e-11
        )
        time, (q, qd) = course.t[-1], np.split(course.y[:, -1], 2)
    return np.concatenate([q, qd])
