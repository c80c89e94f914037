"""Named sets of options. They are pinned like the ids: a change needs a new name."""

from lagrange_envs.systems.mini_excavator import equations
from lagrange_envs.systems.realistic import realistic

# The actions are speeds, so friction is a share of the torques that Excavator-v0 has.
SCENARIOS = {
    "realistic": realistic(equations, (15000.0, 9200.0, 4000.0), force=6000.0, time=4.0),
}
