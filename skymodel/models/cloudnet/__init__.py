"""CloudNet: the sky engine's clouds, redrawn by a refiner that learns from real ones."""
