"""The duel between an attacker who injects false data and a defender, and its two sides."""
