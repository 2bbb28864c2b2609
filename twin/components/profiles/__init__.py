"""Time series from files: the power of loads, the sun, and recorded grid voltages."""
