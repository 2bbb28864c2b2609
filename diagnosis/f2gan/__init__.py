"""Two-stage F2GAN: a gate for healthy data, a test for forged data, and a classifier of faults."""

METHODS = {"f2gan": "two_stage:F2gan", "gated_mixture": "two_stage:GatedMixture"}
TABLES = {"snapshot": "features:tabulate"}
