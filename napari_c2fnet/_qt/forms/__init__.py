"""The four short entries of the Plugins menu. Each is a magicgui form on the shared workspace."""
