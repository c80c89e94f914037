"""One folder for each built-in system: its description, generated equations, tasks and scene."""
