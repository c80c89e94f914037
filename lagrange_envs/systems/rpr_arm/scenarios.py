"""Named sets of options. They are pinned like the ids: a change needs a new name."""

from lagrange_envs.systems.realistic import realistic
from lagrange_envs.systems.rpr_arm import equations

SCENARIOS = {
    "realistic": realistic(equations, (40.0, 40.0, 3.0), force=20.0, time=1.5),
}
