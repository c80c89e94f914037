"""Named sets of options. They are pinned like the ids: a change needs a new name."""

from lagrange_envs.systems.cart_pendulum import equations
from lagrange_envs.systems.realistic import realistic

SCENARIOS = {
    "realistic": realistic(equations, (10.0, 0.0), force=0.8, time=4.0),
}
