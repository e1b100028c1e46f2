"""Layers, then one module per architecture."""
