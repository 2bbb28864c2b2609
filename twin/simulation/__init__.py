"""Whole runs: set-up, events, stepping and recordings."""
