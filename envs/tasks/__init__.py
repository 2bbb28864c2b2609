"""The tasks, each defined once."""
