"""Sensors: what they measure, how they sample it, and the links that carry it."""
