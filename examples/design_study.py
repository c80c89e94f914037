"""Which length of hand lets the arm throw its tip fastest? Found by the gradient through a whole swing, in PyTorch."""

import torch

import lagrange_envs

model = lagrange_envs.make_model("RPRArm-v0", params={"payload_mass": 0.2}).using("torch")
start = torch.tensor([-1.0, 0.25, -2.0, 0, 0, 0], dtype=torch.float64)
efforts = torch.tensor(model.effort_limits).expand(15, 3)  # all motors at their limits for 0.3 s


def tip_speed(length):
    """The hand is a uniform rod, so its mass and inertia grow with it."""
    mass = 0.5 * length / 0.3
    params = {
        "link3_length": length,
        "link3_mass": mass,
        "link3_com_distance": length / 2,
        "link3_inertia": mass * length**2 / 12,
    }
    q, qd = model.rollout(start, efforts, params)[..., -1, :].split(3, dim=-1)
    return (model.tip_jacobian(q, params) @ qd[..., None]).norm(dim=(-2, -1))


length = torch.tensor(0.4, dtype=torch.float64, requires_grad=True)
optimiser = torch.optim.Rprop([length], lr=0.02, maximize=True)
print(f"{length:.3f} m gives {tip_speed(length):.2f} m/s")
for _ in range(40):
    optimiser.zero_grad()
    tip_speed(length).backward()
    optimiser.step()
print(f"{length:.3f} m gives {tip_speed(length):.2f} m/s")
