"""Open switches of any two-level inverter, from its three currents alone."""

METHODS = {"switches": "model:Switches"}
