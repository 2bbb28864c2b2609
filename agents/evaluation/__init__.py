"""Judging policies against the tasks' scripts."""
