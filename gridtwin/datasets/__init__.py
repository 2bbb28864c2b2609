"""Simulating labelled data. A module here that defines RECIPE is a recipe of that name."""

from .generation import plan, simulate_dataset
from .recipe import Recipe
from .writing import write_dataset

__all__ = ["Recipe", "plan", "simulate_dataset", "write_dataset"]
