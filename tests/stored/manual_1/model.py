import numpy as np
from scipy.integrate import solve_ivp
import lagrange_envs

model = lagrange_envs.make_model("RPRArm-v0", params={"payload_mass": 0.2})
q = np.array([0.3, 0.25, -0.5])
hold = model.gravity_forces(q)
assert np.allclose(model.rollout([*q, 0, 0, 0], [hold] * 10)[-1, :3], q)

falling = solve_ivp(lambda t, x: model.derivative(x, [0, 0, 0]), (0, 0.1), [*q, 0, 0, 0], rtol=1e-9)
