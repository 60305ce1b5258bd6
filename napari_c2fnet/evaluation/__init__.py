"""Scores of predictions, statistics of data sets, and the reports that show them."""
