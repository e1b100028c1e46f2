"""Image files and the layouts of outside data sets."""
