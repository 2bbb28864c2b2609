"""Everything that drives, measures or protects the circuit, in a file or folder each."""
