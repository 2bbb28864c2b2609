"""Folders of scenarios as regression tests."""
