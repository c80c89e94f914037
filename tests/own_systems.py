"""The pieces from which tests describe systems of their own. The `build` fixture derives them."""

from lagrange_envs.tasks import Start, Task

PREAMBLE = """
import sympy as sp
from lagrange_envs.derivation import Mechanism, direction, point
mechanism = m = Mechanism()
"""
HEADER = f"""{PREAMBLE}
mass = m.parameter("mass", 2, "kg")
x = m.slide("block", max_effort=1)
m.tip = point(x, 0)
"""


class Still(Task):
    tolerance, cost_weights = 0.1, {"position": 1.0}

    def start(self, p, random):
        size = len(self.equations.JOINTS)
        return Start([random.uniform() for _ in range(size)], [0.0] * size)

    def residuals(self, now):
        return {"position": now.q}

    def error(self, now):
        return abs(now.q[0])
