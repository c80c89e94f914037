from pathlib import Path

Path("spring.py").write_text("""
from lagrange_envs.derivation import Mechanism, direction

mechanism = Mechanism()
length = mechanism.parameter("length", 0.5, "m")
angle = mechanism.hinge("hinge", max_effort=mechanism.parameter("max_torque", 8, "N m"), stops=(-2, 2))
mechanism.tip = length * direction(angle)
mechanism.body("bob", mass=mechanism.parameter("mass", 1, "kg"), com=mechanism.tip, pivot=(0, 0))
mechanism.add_energy(potential=mechanism.parameter("stiffness", 2, "N m") * angle**2 / 2)
""")

from lagrange_envs.derivation import derive

derive("spring.py")  # what `lagrange-envs derive spring.py` does


import gymnasium as gym
import lagrange_envs
import spring_equations
from lagrange_envs.tasks import Reach


class Point(Reach):
    duration = 3.0
    tolerance = 0.02


lagrange_envs.register("Spring-v0", lagrange_envs.System(spring_equations, {"reach": Point}))
envs = gym.make_vec("Spring-v0", num_envs=256, randomize={"stiffness": (1, 3)})
assert lagrange_envs.evaluate("Spring-v0", "ilqr", episodes=2).summary["solved"].value == 1
