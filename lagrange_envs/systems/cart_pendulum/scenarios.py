"""Named sets of options. They are pinned like the ids: a change needs a new name."""

from lagrange_envs.systems.cart_pendulum import equations
from lagrange_envs.systems.realistic import realistic, sensor_noise

SCENARIOS = {
    "realistic": realistic(equations, (10.0, 0.0), force=0.8, time=4.0),
    "short_rail": {
        "params": {"cart_max_force": 4.0, "rail_limit": 0.4, "pole_mass": 0.4},
        "sensor_noise": sensor_noise(equations),
        "action_delay": 1,
        "observation": ("features", "previous_action"),
    },
    "long_delay": {
        "randomize": {"cart_mass": (0.7, 1.4), "pole_length": (0.35, 0.7)},
        "sensor_noise": sensor_noise(equations),
        "action_delay": 8,
        "observation": ("cart_position", "pole_cos", "pole_sin", "previous_action"),
        "history": 12,
    },
}
