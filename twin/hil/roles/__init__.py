"""The parts that the twin can play: plant, coupled, monitor and remote."""
