"""Hardware in the loop: pacing, transports, safety and the four roles."""
