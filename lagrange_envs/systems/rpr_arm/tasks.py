"""Reach a point, follow one, or reach one past a disc."""

from lagrange_envs.system import System
from lagrange_envs.systems.rpr_arm import equations
from lagrange_envs.systems.rpr_arm.avoid import Avoid
from lagrange_envs.systems.rpr_arm.scenarios import SCENARIOS
from lagrange_envs.systems.rpr_arm.scene import RPRArmScene
from lagrange_envs.tasks import Reach, Track


class ArmReach(Reach):
    """From rest in any pose, bring the tip to a goal anywhere in the workspace."""

    duration = 4.0
    tolerance = 0.03


class ArmTrack(Track):
    """From rest in any pose, catch up with a smoothly moving goal and follow it."""

    tolerance = 0.03


SYSTEM = System(equations, {"reach": ArmReach, "track": ArmTrack, "avoid": Avoid}, RPRArmScene, SCENARIOS)
