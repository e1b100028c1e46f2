"""The skyprep command."""
