"""Whether a window can be opened. Where it cannot, Qt ends the whole program without a word."""

import os
import subprocess
import sys
from importlib.util import find_spec

from napari_c2fnet.errors import C2FNetError

PROBE = """
from qtpy.QtGui import QGuiApplication, QOpenGLContext
application = QGuiApplication([])
if not QOpenGLContext().create():
    raise SystemExit("OpenGL is missing")
"""
PACKAGES = (
    "libgl1 libegl1 libgl1-mesa-dri libxcb-cursor0 libxkbcommon-x11-0 libxcb-icccm4 "
    "libxcb-keysyms1 libxcb-shape0"
)


def require_display() -> None:
    """Raises `C2FNetError` with what is missing."""
    if not any(map(find_spec, ("PyQt6", "PySide6", "PyQt5"))):
        raise C2FNetError('a window needs Qt, which is not installed: pip install "napari[pyqt6]"')
    if sys.platform != "linux":
        return
    if not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise C2FNetError("there is no display to open a window on")
    if subprocess.run([sys.executable, "-P", "-c", PROBE], capture_output=True).returncode:
        raise C2FNetError(
            "Qt cannot open a window: the display does not answer, or system libraries are "
            f"missing (on Debian or Ubuntu: apt install {PACKAGES})"
        )
