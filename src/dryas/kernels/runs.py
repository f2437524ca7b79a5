"""Parquet's encoding of small integers: runs of one value, and runs that are packed in bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.jit import kernel


@kernel
def unpack(data: NDArray[np.uint8], words: Any, pages: NDArray[np.int64], out: Any) -> bool:
    """Whether all was in order. A page is (start, stop, bits in a value, count of values).

    `words[i]` is the eight bytes from byte i on. There are 40 spare bytes after `data`, and 8 spare
    places in `out`, since values come in eights.
    """
    done = 0
    for page in range(len(pages)):
        at, stop, width, count = pages[page]
        end, mask = done + count, np.uint64((1 << width) - 1)
        while done < end:
            header, shift, has_more = 0, 0, True
            while has_more:
                if at >= stop or shift > 28:
                    return False
                header, has_more = header | int(data[at] & 127) << shift, data[at] > 127
                at, shift = at + 1, shift + 7
            length = min(end - done, (header >> 1) * (8 if header & 1 else 1))
            size = (length * width + 7) // 8 if header & 1 else (width + 7) // 8
            if at + size > stop or not length:
                return False
            if not header & 1:
                out[done : done + length] = words[at] & mask
            for group in range((length + 7) // 8 if header & 1 else 0):
                first, to = np.uint64(at + group * width), np.uint64(done + 8 * group)
                for place in range(8):
                    bit = np.uint64(place * width)
                    word = words[first + (bit >> np.uint64(3))]
                    out[to + np.uint64(place)] = word >> (bit & np.uint64(7)) & mask
            at, done = at + size, done + length
    return True


@kernel
def gather(values: Any, codes: Any, out: Any) -> bool:
    """`out[i] = values[codes[i]]`, if every code is within them."""
    if len(codes) and codes.max() >= len(values):
        return False
    for row in range(len(codes)):
        out[row] = values[codes[row]]
    return True
