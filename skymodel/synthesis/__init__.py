"""From controls to a finished sky."""
