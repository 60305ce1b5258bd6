"""A project on disk: its images, its labels with their history, and its models."""
