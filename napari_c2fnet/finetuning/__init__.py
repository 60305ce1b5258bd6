"""Improving a project's model on its labels, and deciding whether to use the result."""
