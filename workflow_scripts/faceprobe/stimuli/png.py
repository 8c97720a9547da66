"""Writing a PNG quickly. With the encoder of OpenCV or Pillow, it is most of an edit's time."""

import io
import struct

import numpy as np
from isal import isal_zlib
from PIL.PngImagePlugin import putchunk

from faceprobe.stimuli.edits import Pixels

SIGNATURE = b"\x89PNG\r\n\x1a\n"
GREY, COLOUR = 0, 2
UP = 2  # The filter that stores each row less the one above it.


def to_png(pixels: Pixels) -> bytes:
    height, width = pixels.shape[:2]
    rows = pixels.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = UP, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    file = io.BytesIO()
    file.write(SIGNATURE)
    kind = COLOUR if pixels.ndim == 3 else GREY
    putchunk(file, b"IHDR", struct.pack(">IIBBBBB", width, height, 8, kind, 0, 0, 0))
    putchunk(file, b"IDAT", isal_zlib.compress(filtered.data, 1))
    putchunk(file, b"IEND", b"")
    return file.getvalue()
