"""Splitting a project for colleagues, and merging their parts back."""
