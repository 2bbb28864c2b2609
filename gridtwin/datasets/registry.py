"""Finding a recipe by its name, whether it is built in or plugged in."""

from inspect import isabstract
from typing import TypeVar

from ..twin.core.errors import InputError, suggest
from ..twin.core.registry import Registry
from .recipe import Recipe

RecipeClass = TypeVar("RecipeClass", bound=type[Recipe])

RECIPES = Registry[type[Recipe]]("recipe", f"{__package__}.recipes")


def register_recipe(recipe: RecipeClass) -> RecipeClass:
    """Make a subclass of `gridtwin.datasets.Recipe` available under its `name`.

    It returns the class, and so can be used as a decorator.
    """
    if not (isinstance(recipe, type) and issubclass(recipe, Recipe)):
        raise InputError(f"register_recipe takes a subclass of Recipe, not {recipe!r:.100}")
    name = vars(recipe).get("name")
    if not (name and isinstance(name, str)):
        raise InputError(f'the recipe {recipe.__name__} needs its own name, as in name = "mine"')
    if isabstract(recipe):
        lacking = ", ".join(sorted(recipe.__abstractmethods__))
        raise InputError(f"the recipe {recipe.__name__} does not define {lacking}")
    RECIPES.add(name, recipe, register_recipe)
    return recipe


def recipe_named(name: str) -> type[Recipe]:
    if (recipe := RECIPES.get(name)) is None:
        advice = "if it is a plug-in, pass its file with --code, or import it"
        raise InputError(f"no recipe is named {name!r} ({advice}){suggest(name, RECIPES)}")
    return recipe
