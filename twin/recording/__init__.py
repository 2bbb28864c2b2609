"""Recorded signals and their files."""
