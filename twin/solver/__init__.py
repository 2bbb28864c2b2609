"""The compiled time step, and the state that it works on."""
