"""Every controller and policy on the same episodes of each task and scenario."""
