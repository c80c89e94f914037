"""The tasks of the leaderboard, and how each system's default task is made harder."""

from typing import Any, NamedTuple

from lagrange_envs import make_model

TASKS = {
    "cart swingup": ("CartPendulum-v0", "swingup"),
    "cart balance": ("CartPendulum-v0", "balance"),
    "arm reach": ("RPRArm-v0", "reach"),
    "arm track": ("RPRArm-v0", "track"),
    "excavator dig": ("Excavator-v0", "dig"),
    "excavator reach": ("Excavator-v0", "reach"),
}
MODEL_ERRORS, NOISES, DELAYS = (20, 40, 60), (0.01, 0.03, 0.1), (1, 3, 6)
RATE_NOISE = 5
"""A rate's noise over its position's, per second."""


class Trial(NamedTuple):
    episodes: int
    """At each level. The planners are dearest on the excavator."""
    uncertain: tuple[str, ...]
    """How the names of the parameters that are drawn at random end."""
    forces: tuple[float, ...]


TRIALS = {
    "cart swingup": Trial(32, ("_mass", "_length"), (0.2, 0.4, 0.8)),
    "arm reach": Trial(32, ("_mass", "_damping"), (2, 5, 10)),
    "excavator dig": Trial(12, ("_mass", "_damping", "_density", "_cohesion"), (1000, 2000, 4000)),
}


def conditions(task: str) -> dict[str, dict[float, dict[str, Any]]]:
    """Kind of difficulty → level → the env's options."""
    trial, model = TRIALS[task], make_model(TASKS[task][0])
    uncertain = {name: value for name, value in model.params.items() if name.endswith(trial.uncertain) and value}
    scales = {name: RATE_NOISE if name.endswith("_velocity") else 1 for name in model.state_names}
    return {
        "model error (± %)": {
            error: {
                "randomize": {name: (x * (1 - error / 100), x * (1 + error / 100)) for name, x in uncertain.items()}
            }
            for error in MODEL_ERRORS
        },
        "sensor noise (m or rad)": {
            noise: {"sensor_noise": {name: noise * scale for name, scale in scales.items()}} for noise in NOISES
        },
        "delay (steps)": {delay: {"action_delay": delay} for delay in DELAYS},
        "pushes (N)": {force: {"push": {"force": force, "duration": 0.1, "rate": 1.0}} for force in trial.forces},
    }
