"""The pure functions at work on arrays in memory: `Model` and `Simulation`."""
