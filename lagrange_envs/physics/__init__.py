"""Mechanics common to all systems, as pure functions: integration, stops and soil."""
