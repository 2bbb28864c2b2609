"""Step regulators, which move a transformer's taps to hold a voltage down the line."""
