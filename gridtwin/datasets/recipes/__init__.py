"""The built-in recipes, each of which registers itself, and the code that only they use."""
