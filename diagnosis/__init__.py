"""The layer for signals in, verdict out. It may know recordings, never the simulator."""
