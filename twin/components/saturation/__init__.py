"""Saturation of transformers' cores."""
