"""PNG files that say what they were predicted from, so that a folder of them needs no index.

The signature is a text chunk of digests at the end of the file. It holds no name or path.
"""

import hashlib
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path

KEYWORD = b"tEXtc2fnet\0"
DIGITS = 16
END = 12
"""The length of the chunk that ends every PNG file."""
TAIL = 4 + len(KEYWORD) + 3 * DIGITS + 4 + END


@dataclass(frozen=True)
class Stamp:
    source: str
    """A digest of where the image lies."""
    recipe: str
    """A digest of the image's size and time, the model and the settings."""


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:DIGITS]


def stamped(png: bytes, stamp: Stamp) -> bytes:
    return png[:-END] + _chunk(png[:-END], stamp) + png[-END:]


def is_stamped(path: Path) -> bool:
    """Reads only the end of the file."""
    try:
        with path.open("rb") as file:
            file.seek(4 - TAIL, 2)
            return file.read(len(KEYWORD)) == KEYWORD
    except OSError:
        return False


def read_stamp(path: Path) -> Stamp | None:
    """None for anyone else's file, and for a mask that has been edited since it was signed."""
    if not (path.is_file() and is_stamped(path)):
        return None
    png = path.read_bytes()
    text = png[4 - TAIL + len(KEYWORD) :].decode("latin-1")
    stamp = Stamp(text[:DIGITS], text[DIGITS : 2 * DIGITS])
    return stamp if png[-TAIL:-END] == _chunk(png[:-TAIL], stamp) else None


def _chunk(before: bytes, stamp: Stamp) -> bytes:
    text = stamp.source + stamp.recipe + hashlib.sha256(before).hexdigest()[:DIGITS]
    content = KEYWORD + text.encode("latin-1")
    return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
