"""The excavator."""
