"""How the mini-excavator looks."""

from lagrange_envs.systems.excavator.scene import ExcavatorScene


class MiniExcavatorScene(ExcavatorScene):
    """The excavator, with its actuators where they really are."""
