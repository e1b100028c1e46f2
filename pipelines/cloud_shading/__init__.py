"""Fitting the sky engine's shading network to traced light."""
