"""From an image, and marks on it, to a mask."""

import os

# ONNX Runtime reports to its makers over the network unless this is set before it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
