"""Mechanics common to all systems: integration, stops, soil, and the `Model` that users call."""
