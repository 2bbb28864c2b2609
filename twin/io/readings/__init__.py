"""What engineers read off waveforms: RMS, phasors, sequences, harmonics and RoCoF."""
