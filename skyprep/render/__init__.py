"""The physical sky engine."""
