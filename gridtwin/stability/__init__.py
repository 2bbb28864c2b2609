"""Small-signal studies, taken from the solver's own kernel so that they hold for every device."""
