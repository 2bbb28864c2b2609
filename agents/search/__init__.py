"""Playing attackers in the masking game, and searching for the best scripted one."""
