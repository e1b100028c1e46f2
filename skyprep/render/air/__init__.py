"""The clear atmosphere."""
