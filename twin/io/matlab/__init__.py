"""MATLAB's MAT-files, read as data."""
