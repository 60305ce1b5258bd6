"""The Annotate panel, one module for each of its parts."""
