"""`gridtwin synth`: its files, its run and its report."""
