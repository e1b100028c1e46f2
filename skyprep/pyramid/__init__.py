"""The training store, its catalogue and its reader."""
