"""OpenDSS feeders, which its own engine parses and solves, as per-phase networks."""
