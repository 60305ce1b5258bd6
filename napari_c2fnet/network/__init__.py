"""The network in PyTorch: the one definition behind every device and runtime.

Every size is a multiple of the token grid `g` (even, usually 16 to 36): images come in at `16g`
pixels a side and masks come out at `8g`. One set of weights serves every grid.
"""

import importlib
import importlib.util
import os
import sys

# timm and torch's optimisers import triton. Once a viewer has loaded Mesa's software OpenGL,
# triton binds to Mesa's LLVM in place of its own and the process dies, unless it is told not to.
if sys.platform == "linux" and importlib.util.find_spec("triton"):
    _flags = sys.getdlopenflags()
    sys.setdlopenflags(_flags | os.RTLD_DEEPBIND)
    try:
        importlib.import_module("triton")
    finally:
        sys.setdlopenflags(_flags)
