"""The control laws, a file for each."""
