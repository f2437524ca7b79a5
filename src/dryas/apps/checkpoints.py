"""What an application tells `iterate` about its checkpoint."""

import zlib
from typing import Any

import numpy as np


def checksum(*arrays: Any) -> list[tuple[int, ...]]:
    """As one record. It guards against mistakes, so it need only be quick."""
    return [tuple(zlib.crc32(np.ascontiguousarray(array).data) for array in arrays)]
