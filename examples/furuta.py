"""A Furuta pendulum, driven in volts: a motor turns an arm about the vertical, and a pendulum swings on its end.

The figures are the Quanser QUBE-Servo 2's, from gym_brt/quanser/qube_simulator.py in
github.com/BlueRiverTech/quanser-openai-driver. Ours are the limit of 5 V, and taking both links as uniform rods.
It moves in three dimensions, so it is given by its energies. The pendulum's angle is 0 upright.
"""

import sympy as sp

from lagrange_envs.derivation import Mechanism, point

mechanism = Mechanism()
parameter = mechanism.parameter

arm_length, arm_mass = parameter("arm_length", 0.085, "m"), parameter("arm_mass", 0.095, "kg")
length, mass = parameter("pendulum_length", 0.129, "m"), parameter("pendulum_mass", 0.024, "kg")
arm = mechanism.hinge("arm", damping=parameter("arm_damping", 2.7e-4, "N m s", "nonnegative"), symbol="θ")
lean = mechanism.hinge("pendulum", damping=parameter("pendulum_damping", 5e-5, "N m s", "nonnegative"), symbol="α")

outward, forward = sp.Matrix([sp.cos(arm), 0, -sp.sin(arm)]), sp.Matrix([-sp.sin(arm), 0, -sp.cos(arm)])
along_pendulum = sp.cos(lean) * sp.Matrix([0, 1, 0]) - sp.sin(lean) * forward


def add_rod(mass, start, span):
    middle = start + span / 2
    travel, turning = mechanism.velocity(middle), mechanism.velocity(span)
    kinetic = mass * (travel.dot(travel) + turning.dot(turning) / 12) / 2
    mechanism.add_energy(kinetic, potential=mass * mechanism.gravity * middle[1])


add_rod(arm_mass, sp.zeros(3, 1), arm_length * outward)
add_rod(mass, arm_length * outward, length * along_pendulum)
mechanism.tip = point(*(arm_length * outward + length * along_pendulum)[:2])  # as seen from the side

voltage = mechanism.input("voltage", parameter("max_voltage", 5, "V"), "V", symbol="u")
motor_constant = parameter("motor_constant", 0.042, "N m/A")
back_emf = motor_constant * mechanism.rate(arm)
mechanism.add_force(arm, motor_constant * (voltage - back_emf) / parameter("motor_resistance", 8.4, "Ω"))
