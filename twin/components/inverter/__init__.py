"""The two-level inverter: its bridge, filter, control laws, DC side and protection."""
