"""Simulating labelled data. A module here that defines RECIPE is a recipe of that name."""
