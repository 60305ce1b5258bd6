"""Importing and exporting labels. `formats` has one module for each file format."""
