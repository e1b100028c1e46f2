"""A known sky, and a camera model that writes real DNG files."""
