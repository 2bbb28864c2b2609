"""Inverters with an H-bridge, on one phase or between two."""
