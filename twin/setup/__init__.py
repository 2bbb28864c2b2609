"""Putting a drawn scenario into the solver's memory, settled."""
