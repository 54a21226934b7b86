"""Pictures in memory as the files that a scanner would write, so that the one reader of scans takes them."""

import functools
import io
import struct
import sys
from typing import Any

from .errors import InputError

# Pillow's modes whose arrays are grey or RGB samples as they stand.
_PLAIN_MODES = {"L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "I;16L", "F"}
_ORIENTATION = 0x0112
_SAMPLE_FORMATS = {"u": 1, "i": 2, "f": 3}


def is_a(value: object, module: str, name: str) -> bool:
    """Whether it is of that class. A module that no one has imported has made no value."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def is_array(value: object) -> bool:
    return is_a(value, "numpy", "ndarray")


def is_picture(value: Any) -> bool:
    is_grid = is_array(value) and value.ndim > 1
    return is_grid or is_a(value, "PIL.Image", "Image") or is_a(value, "pydicom.dataset", "Dataset")


def to_file(picture: Any, name: str) -> bytes:
    """A TIFF or DICOM file with the picture's very samples. Errors call it by that `name`."""
    try:
        if is_array(picture):
            return _from_array(picture)
        if is_a(picture, "PIL.Image", "Image"):
            return _from_pillow(picture)
        return _from_dataset(picture)
    # Pillow asserts that an image's file is open, and pydicom puts a traceback in its messages.
    except (AssertionError, AttributeError, OSError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0] or "its file has been closed"
        raise InputError(f"{name}: {cause}") from error


def _from_pillow(image: Any) -> bytes:
    import numpy as np
    from PIL import ImageOps

    image.load()
    if image.getexif().get(_ORIENTATION, 1) != 1:
        image = ImageOps.exif_transpose(image)
    if image.mode not in _PLAIN_MODES:
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    return _tiff(np.asarray(image))


def _from_dataset(dataset: Any) -> bytes:
    import pydicom

    file = io.BytesIO()
    has_syntax = "TransferSyntaxUID" in getattr(dataset, "file_meta", ())
    pydicom.dcmwrite(file, dataset, **({} if has_syntax else {"implicit_vr": True, "little_endian": True}))
    return file.getvalue()


def _from_array(array: Any) -> bytes:
    shape = array.shape
    if array.ndim == 3:
        has_first, has_last = shape[0] in (1, 3), shape[2] in (1, 3, 4)
        if has_first == has_last:
            raise InputError(f"an array of {shape} does not show which of its axes holds the 1, 3 or 4 channels")
        array = array.transpose(1, 2, 0) if has_first else array
    elif array.ndim != 2:
        raise InputError(f"an array of {shape} is not one picture")
    return _tiff(array)


def _tiff(array: Any) -> bytes:
    """From rows, columns and any channels."""
    if array.dtype.kind == "b":
        array = array.astype("u1") * 255
    elif array.dtype == "f2":
        array = array.astype("f4")
    elif array.dtype.kind not in _SAMPLE_FORMATS or array.size == 0 or array.nbytes >= 1 << 31:
        raise InputError(f"an array of {array.shape} {array.dtype} is no picture that can be read")
    if array.dtype.byteorder == ">":
        array = array.astype(array.dtype.newbyteorder("<"))
    pixels: bytes = array.tobytes()
    return _tiff_header(array.shape, array.dtype.kind, array.itemsize, len(pixels)) + pixels


@functools.lru_cache(maxsize=16)
def _tiff_header(shape: tuple[int, ...], kind: str, sample_bytes: int, size: int) -> bytes:
    """All that comes before the one strip of a baseline TIFF 6.0 file."""
    height, width, channels = (*shape, 1)[:3]
    tags = {
        256: width,
        257: height,
        258: 8 * sample_bytes,
        262: 1 if channels < 3 else 2,  # Grey with black as zero, or RGB.
        273: 0,  # Where the strip starts.
        277: channels,
        278: height,
        279: size,
        339: _SAMPLE_FORMATS[kind],
    }
    if channels in (2, 4):
        tags[338] = 2  # Straight alpha.
    tags[273] = 8 + 2 + 12 * len(tags) + 4
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in sorted(tags.items()))
    return struct.pack("<4sIH", b"II*\0", 8, len(tags)) + entries + bytes(4)
