"""Summaries and reports of skies and pyramids."""
