"""Measures of a model against held-out skies."""
