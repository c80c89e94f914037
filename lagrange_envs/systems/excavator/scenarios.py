"""Named sets of options. They are pinned like the ids: a change needs a new name."""

from lagrange_envs.systems.excavator import equations
from lagrange_envs.systems.realistic import realistic, sensor_noise

SCENARIOS = {
    "realistic": realistic(equations, (15000.0, 9200.0, 4000.0), force=6000.0, time=4.0),
    "hard_soil": {
        "randomize": {"soil_cohesion": (4000.0, 12000.0), "bucket_mass": (53.0, 150.0)},
        "sensor_noise": sensor_noise(equations),
        "action_delay": 6,
        "observation": ("features", "previous_action"),
        "history": 8,
    },
}
