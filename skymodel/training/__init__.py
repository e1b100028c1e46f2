"""One training loop, and each model's objective."""
