"""Datasets, their classes and their description."""
