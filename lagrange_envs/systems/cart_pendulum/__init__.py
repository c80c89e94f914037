"""The cart pendulum."""
