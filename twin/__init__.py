"""The simulated world: network, devices, solver, sensors and attacks."""
