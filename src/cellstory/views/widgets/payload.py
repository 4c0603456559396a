"""Nested data as one compressed buffer, which widgets/core/payload.ts reads."""

import json
import zlib
from typing import Any

import numpy as np

_ALIGNMENT = 4  # a typed array must start at a multiple of its item size


def pack(data: Any) -> bytes:
    """The length of a JSON header, the header, and then the unsigned arrays that it points to."""
    body = bytearray()

    def pointer(array: np.ndarray) -> dict[str, Any]:
        place = {"array": array.dtype.name, "at": len(body), "length": array.size}
        body.extend(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
        body.extend(bytes(-len(body) % _ALIGNMENT))
        return place

    header = json.dumps(data, default=pointer, allow_nan=False, separators=(",", ":")).encode()
    header += b" " * (-len(header) % _ALIGNMENT)
    return zlib.compress(len(header).to_bytes(4, "little") + header + body, level=1)
