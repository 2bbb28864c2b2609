"""Six-pulse diode rectifiers."""
