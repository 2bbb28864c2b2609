"""Cyber attacks, a file for each kind."""
