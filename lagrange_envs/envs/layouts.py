"""The memory that the env kernels and their Python callers share."""

from enum import IntEnum

from lagrange_envs.compiler.table import Layout
from lagrange_envs.physics.equations import driven_joints
from lagrange_envs.tasks import Task


class Status(IntEnum):
    """The bits that a kernel reports, each for any env that it served."""

    TERMINATED = 1
    TRUNCATED = 2
    BAD_ACTION = 4
    DIVERGED = 8
    TOO_STIFF = 16
    NOT_FINITE = 32


USUAL = dict.fromkeys(("action", "reward", "goal_dict", "extras_size", "sensor_noise", "action_noise", "push"), 0.0)
USUAL |= dict.fromkeys(("ticks", "tick_share", "plain_outputs", "default_observation"), 1.0)
"""The settings of most training runs. The step kernel holds a second copy of its code, fitted to them."""


class Layouts:
    """Counts and switches are floats too, with 1 for true."""

    def __init__(self, task: Task) -> None:
        equations = task.equations
        n, m, parameters = len(equations.JOINTS), len(driven_joints(equations)), len(equations.PARAMETERS)
        tuning = {
            "weights": len(task.cost_weights),
            "sensor_noise": 2 * n,
            "action_noise": None,
            "push_force": None,
            "push_duration": None,
            "push_chance": None,
            "push_left": None,
            "push_vector": 2,
        }

        self.episode = Layout(
            q=n,
            qd=n,
            waves=2 * sum(joint.is_free_hinge for joint in equations.JOINTS),
            effort=m,
            previous_action=m,
            steps=None,
            score=None,
            ended=None,
            key=None,
            route=task.route_size,
            fixed_goal=3 * bool(task.route_size),
        )
        """`score` counts steps within tolerance. `fixed_goal` is (whether, x, y), from the reset's options."""
        self.plant = Layout(params=parameters, substeps=None)
        self.tuning = Layout(**tuning)
        """What `set_options` changes from each env's next reset, and the push under way."""
        self.request = Layout(chosen=None, has_state=None, state=2 * n, has_goal=None, goal=2)
        """What `reset` asks of each env."""
        self.records = Layout(
            state=2 * n,
            effort=m,
            goal=2 * bool(task.route_size),
            cost_terms=len(task.cost_weights),
            within_tolerance=1,
            stepped=1,
            params=parameters,
        )
        """What a step can hand back beside its usual results, from before any autoreset."""
        switches = (
            "dt fixed_substeps substeps_per_radian ticks tick_share episode_steps step_limit grace_steps needed_score "
            "action action_levels action_delay reward autoreset_next autoreset_same plain_outputs usual "
            "goal_dict default_observation observation_size extras_size sensor_noise action_noise push redraw retune"
        )
        self.settings = Layout(
            **dict.fromkeys(switches.split()),
            randomized=parameters,
            lowest=parameters,
            highest=parameters,
            next_tuning=self.tuning.size,
        )
        """What all envs share."""
