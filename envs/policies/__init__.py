"""Trained policies, their files, and those that are shipped."""
