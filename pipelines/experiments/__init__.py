"""The experiments that `pipelines.papers` runs, one to a module."""
