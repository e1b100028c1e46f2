"""Complete, runnable recipes."""
