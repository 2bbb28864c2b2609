"""Synchronous generators: their windings, exciter and governor."""
