"""Scores and statistics as text, JSON, CSV and HTML."""
