"""A simulated annotator who labels a whole data set."""
