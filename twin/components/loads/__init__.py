"""Loads, sgens, storage elements and shunts: everything with a set power."""
