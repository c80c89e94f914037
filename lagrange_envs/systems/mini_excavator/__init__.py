"""The mini-excavator, with its real actuators."""
