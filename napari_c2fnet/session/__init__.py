"""One annotator at work: the current image, its edits, look-ahead and saving. Needs no Qt."""
