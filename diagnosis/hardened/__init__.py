"""What `gridtwin harden` makes of a model: itself, a guard, and a fallback for tampered data."""

METHODS = {"hardened": "diagnosers:Hardened", "guard": "diagnosers:Guard"}
