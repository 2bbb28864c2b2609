"""The diagnoser interface, its file, and what every method shares."""
