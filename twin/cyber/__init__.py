"""Sensors, and the attacks on what they send."""
