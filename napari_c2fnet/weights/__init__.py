"""Weights files, and the pretrained encoders that they need. Nothing here needs torch."""
