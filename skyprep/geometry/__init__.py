"""Projections, lenses, solid angles and the conservative resampler."""
