"""From a recipe to a fitted model, and from a case to its answer."""
