"""Induction motors, for the rows of the table `motor`."""
