"""From a pandapower network to a three-phase circuit and its steady state."""
