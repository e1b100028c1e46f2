"""What is in a sky: the sun, clouds and obstacles."""
