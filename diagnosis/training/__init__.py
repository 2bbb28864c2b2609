"""Training of neural diagnosers."""
