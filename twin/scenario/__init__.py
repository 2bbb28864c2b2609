"""The scenario format, and the drawing of its random values."""
