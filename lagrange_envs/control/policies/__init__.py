"""The shipped policies, named SYSTEM-TASK.npz and SYSTEM-TASK-randomized.npz, and their file format."""
