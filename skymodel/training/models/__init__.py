"""One module per model: its settings, its presets, its network and its objective."""
