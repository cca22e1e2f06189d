"""A council of classifiers for clinical decision support."""
