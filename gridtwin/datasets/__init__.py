"""Simulating labelled data, and all that a recipe of your own needs."""

from ..diagnosis.data.classes import HEALTHY
from ..diagnosis.data.dataset import Dataset
from ..diagnosis.data.spec import Spec
from ..twin.scenario.fields import Section
from .generation import plan, simulate_dataset
from .recipe import DatasetRow, Fresh, Recipe, Rng, Tree, with_noise
from .registry import register_recipe
from .writing import write_dataset

__all__ = [
    "HEALTHY",
    "Dataset",
    "DatasetRow",
    "Fresh",
    "Recipe",
    "Rng",
    "Section",
    "Spec",
    "Tree",
    "plan",
    "register_recipe",
    "simulate_dataset",
    "with_noise",
    "write_dataset",
]
