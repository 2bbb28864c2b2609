"""A fixed, versioned test of a live observer, on a plant that strays from its scenario."""
