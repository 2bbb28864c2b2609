"""What drives the circuit: inverters, grids, generators and distributed units."""
