"""Named sets of options. They are pinned like the ids: a change needs a new name."""

from lagrange_envs.systems.realistic import realistic, sensor_noise
from lagrange_envs.systems.rpr_arm import equations

SCENARIOS = {
    "realistic": realistic(equations, (40.0, 40.0, 3.0), force=20.0, time=1.5),
    "heavy_payload": {
        "params": {"base_max_torque": 120.0, "slide_max_force": 100.0, "wrist_max_torque": 20.0},
        "randomize": {"payload_mass": (2.0, 5.0)},
        "sensor_noise": sensor_noise(equations),
        "action_delay": 1,
        "observation": ("features", "previous_action"),
        "history": 3,
    },
}
