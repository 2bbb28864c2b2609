"""The grid-support functions of IEEE 1547-2018, for grid-following inverters."""
