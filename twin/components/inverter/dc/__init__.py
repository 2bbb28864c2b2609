"""An inverter's DC bus, with a file for each kind of device on it."""
