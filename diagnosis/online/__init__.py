"""Diagnosers that slide over a live or recorded stream."""
