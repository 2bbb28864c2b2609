"""Protection: relays, reclosers and fuses. They raise an alarm, and an event then opens."""
