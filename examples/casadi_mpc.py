"""Swings the cart's pole up with an MPC in CasADi's Opti, on the env's own model and cost."""

import casadi
import gymnasium as gym
import numpy as np

import lagrange_envs

HORIZON, HOLD = 35, 3
"""The plan has that many efforts, each held for that many steps of the env."""

env = gym.make("CartPendulum-v0", observation="state", action="effort", duration=6)
model = lagrange_envs.make_model("CartPendulum-v0", dt=HOLD * env.unwrapped.dt).using("casadi")
task = env.unwrapped.task.using("casadi")

opti = casadi.Opti()
start, states, efforts = opti.parameter(4), opti.variable(4, HORIZON + 1), opti.variable(1, HORIZON)
opti.subject_to(states[:, 0] == start)
for step in range(HORIZON):
    opti.subject_to(states[:, step + 1] == model.step(states[:, step], efforts[:, step]))
opti.subject_to(opti.bounded(-model.effort_limits[0], efforts, model.effort_limits[0]))
opti.subject_to(opti.bounded(-2, states[0, 1:], 2))
opti.minimize(sum(task.cost(states[:, step + 1], efforts[:, step]) for step in range(HORIZON)))
opti.solver("ipopt", {"expand": True, "print_time": False}, {"print_level": 0, "sb": "yes", "tol": 1e-4})

state, _ = env.reset(seed=0)
opti.set_initial(states, np.linspace(state, np.zeros(4), HORIZON + 1).T)
info, total = {}, 0.0
while "is_success" not in info:
    opti.set_value(start, state)
    plan = opti.solve()
    opti.set_initial(plan.value_variables())
    for _ in range(HOLD):
        state, reward, _, _, info = env.step([plan.value(efforts[0, 0])])
        total += reward
        if "is_success" in info:
            break
print(f"solved: {info['is_success']}, return {total:.0f}")
