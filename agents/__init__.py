"""The layer for attackers, defenders and hardening, above the environments."""
