"""The faulted phases of a short circuit on any feeder, from its voltages and currents."""

METHODS = {"short_circuits": "model:ShortCircuits"}
