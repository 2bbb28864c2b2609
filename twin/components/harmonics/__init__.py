"""Harmonics and unbalance in the voltage of grids, and harmonics in the current of loads."""
