"""The pages of one column of a Parquet row group. Every array of bytes has `SPARE` more after it.

Nothing in the file is trusted: a kernel tells whether all was in order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import snappy
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.unaligned import copy_16, word_at

SPARE = 64
# A page is a row of a table: what it holds, its span as stored, and its span once expanded.
KIND, COUNT, STORED, STORED_END, START, END, IS_COMPRESSED, HAS_LEVELS = range(8)
DICTIONARY, CODED, PLAIN = range(3)

# The numbers that parquet.thrift gives to the fields of a page's header, and to encodings.
_SIZE, _STORED_SIZE, _CHECKSUM, _DATA, _DICTIONARY, _DATA_2 = 2, 3, 4, 5, 7, 8
_PLAIN, _PLAIN_DICTIONARY, _RLE, _RLE_DICTIONARY = 0, 2, 3, 8
_ABSENT = -(1 << 62)


@subroutine
def _varint(data: Any, at: int) -> tuple[int, int]:
    value, word = 0, word_at(data, at)
    for place in range(8):
        value |= (word >> 8 * place & 127) << 7 * place
        if not word >> 8 * place & 128:
            return value, at + place + 1
    return 0, len(data)


@subroutine
def _header(data: Any, at: int, fields: Any) -> int:
    """Of Thrift's compact protocol: the numbers in a struct and in its structs; and its end."""
    fields[:] = _ABSENT
    depth, numbers = 0, np.zeros(3, np.int64)
    while at < len(data) - SPARE:
        step, kind, at = data[at] >> 4, data[at] & 15, at + 1
        if not (step or kind):
            if (depth := depth - 1) < 0:
                return at
            continue
        numbers[depth] += step
        value = int(kind == 1)
        if not step or numbers[depth] >= fields.shape[1]:
            break
        if kind in (5, 6, 8):
            zigzag, at = _varint(data, at)
            value, at = zigzag >> 1 ^ -(zigzag & 1), at + zigzag * (kind == 8)
        elif kind not in (1, 2) and (kind != 12 or depth == 2):
            break
        fields[depth, numbers[depth]] = value
        if kind == 12:
            depth += 1
            numbers[depth] = 0
    return -1


@kernel
def find(data: NDArray[np.uint8], is_optional: bool, pages: NDArray[np.int64]) -> int:
    """Fills the table as far as it goes, and returns how many rows it needs.

    That is 0 unless any dictionary comes first, and then any coded pages.
    """
    fields = np.empty((3, 16), np.int64)
    outer, own = fields[0], fields[1]
    count, at, end, earliest = 0, 0, 0, DICTIONARY
    while at < len(data) - SPARE:
        at = _header(data, at, fields)
        is_first, is_second = outer[_DATA] != _ABSENT, outer[_DATA_2] != _ABSENT
        encoding, levels = (own[4], own[5] + own[6]) if is_second else (own[2], 0)
        is_coded = encoding in (_PLAIN_DICTIONARY, _RLE_DICTIONARY)
        kind = DICTIONARY if outer[_DICTIONARY] != _ABSENT else CODED if is_coded else PLAIN
        size, stored = outer[_SIZE] - levels, outer[_STORED_SIZE] - levels
        is_known = (is_coded or encoding == _PLAIN) and outer[_CHECKSUM] == _ABSENT
        is_known &= own[2] == 0 if is_second else not (is_first and is_optional) or own[3] == _RLE
        is_in_turn = kind >= earliest and (count > 0 or kind != CODED)
        is_in_turn &= (kind == DICTIONARY) != (is_first or is_second)
        fits = min(at, own[1], levels, size, stored) >= 0 and max(own[1], size) < 1 << 31
        if not (is_known and is_in_turn and fits) or levels + stored > len(data) - SPARE - at:
            return 0
        at, end, earliest = at + levels + stored, end + size, max(CODED, kind)
        if count < len(pages):
            page = pages[count]
            page[KIND], page[COUNT], page[START], page[END] = kind, own[1], end - size, end
            page[STORED], page[STORED_END] = at - stored, at
            page[IS_COMPRESSED] = not is_second or own[7] != 0
            page[HAS_LEVELS] = is_first and is_optional
        count += 1
    return count


@kernel
def expand(data: Any, pages: NDArray[np.int64], out: Any, is_snappy: bool) -> bool:
    """If it is not Snappy, no page is compressed."""
    for page in pages:
        at, stop, to, end = page[STORED], page[STORED_END], page[START], page[END]
        if is_snappy and page[IS_COMPRESSED]:
            if not snappy.expand(data, at, stop, out, to, end):
                return False
        elif stop - at != end - to:
            return False
        else:
            for done in range(0, end - to, 16):
                copy_16(out, to + done, data, at + done)
    return True


@subroutine
def _unpack(data: Any, at: int, stop: int, width: int, out: Any, end: int) -> bool:
    """Runs of one value, and runs that are packed in bits, by eights."""
    mask, done = (1 << min(width, 32)) - 1, 0
    while done < end:
        if at >= stop or width > 32:
            return False
        header, at = _varint(data, at)
        length = min(end - done, (header >> 1) * (8 if header & 1 else 1))
        size = (length * width + 7) // 8 if header & 1 else (width + 7) // 8
        if at + size > stop or not length:
            return False
        if not header & 1:
            out[done : done + length] = word_at(data, at) & mask
        for group in range((length + 7) // 8 if header & 1 else 0):
            first, to = at + group * width, np.uint64(done + 8 * group)
            for place in range(8):
                word = word_at(data, first + (place * width >> 3))
                out[to + np.uint64(place)] = word >> (place * width & 7) & mask
        at, done = at + size, done + length
    return True


@kernel
def decode(data: Any, pages: NDArray[np.int64], codes: NDArray[np.uint32]) -> bool:
    """It moves each page's start past its levels, which must show no null; and unpacks the codes.

    `codes` has room for all the values, and eight more.
    """
    done = 0
    for page in pages:
        count = page[COUNT]
        if page[HAS_LEVELS]:
            at = page[START] + 4
            page[START] = at + (word_at(data, page[START]) & 0xFFFFFFFF)
            if page[START] > page[END]:
                return False
            header, after = _varint(data, at)
            if header != 2 * count or after >= page[START] or data[after] != 1:
                flags = codes[done:]  # they are seldom more than one run
                if not (_unpack(data, at, page[START], 1, flags, count) and flags[:count].all()):
                    return False
        if page[KIND] == CODED:
            at = page[START]
            if not _unpack(data, at + 1, page[END], int(data[at]), codes[done:], count):
                return False
            done += count
    greatest = np.uint32(0)
    for row in range(done):
        greatest = max(greatest, codes[row])
    return not done or bool(greatest < pages[0, COUNT])


@kernel
def gather(values: Any, codes: Any, out: Any) -> None:
    for row in range(len(codes)):
        out[row] = values[codes[row]]
