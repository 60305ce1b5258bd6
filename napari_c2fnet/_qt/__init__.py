"""The napari panel: widgets, keys and mouse. The logic is in `session` and below."""
