"""Masks through time: moving a label from one frame of a video to others."""
