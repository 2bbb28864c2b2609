"""The protocols that carry signals to and from a peer."""
