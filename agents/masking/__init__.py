"""The masking attacker, which forges streams so that an observer misses or invents faults."""
