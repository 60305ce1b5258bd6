"""The napari layers that show a mask, and the mouse and keys on them."""
