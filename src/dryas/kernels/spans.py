"""Brings each group's numbers or strings together in one span, and copies such spans."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.kernels import simd
from dryas.kernels.jit import kernel, subroutine
from dryas.kernels.tallies import Bytes, Integers
from dryas.kernels.unaligned import copy_1, copy_16


@kernel
def sorted_by_code(words: Integers, codes: Integers, count: int) -> tuple[Integers, Integers]:
    """A counting sort, which is stable: where each code's words start, and the words."""
    offsets, ordered = np.zeros(count + 2, np.int64), np.empty(len(words), np.int64)
    for code in codes:
        offsets[np.uint64(code + 2)] += 1
    for code in range(count):
        offsets[code + 2] += offsets[code + 1]
    for row in range(len(words)):
        free = np.uint64(codes[row] + 1)  # which ends as the start of the next code
        simd.prefetch(ordered, offsets[free] + 8)  # the CPU cannot foresee so many streams
        ordered[np.uint64(offsets[free])] = words[row]
        offsets[free] += 1
    return offsets[:-1], ordered


@kernel
def text_by_code(ends: Integers, data: Bytes, codes: Integers, count: int) -> Any:
    """The same for strings, whose own offsets are `ends`. It gives their new ends and data."""
    starts = np.zeros((count + 1, 2), np.int64)  # of each code: its first row, and its first byte
    for row in range(len(codes)):
        after = np.uint64(codes[row] + 1)
        starts[after, 0] += 1
        starts[after, 1] += ends[row + 1] - ends[row]
    for code in range(count):
        starts[code + 1, 0] += starts[code, 0]
        starts[code + 1, 1] += starts[code, 1]
    free, own, copied = starts.copy(), np.zeros(len(ends), np.int64), np.empty(len(data), np.uint8)
    for row in range(len(codes)):
        group, first, length = np.uint64(codes[row]), ends[row], ends[row + 1] - ends[row]
        place, to = free[group, 0] + 1, free[group, 1]
        free[group, 0], free[group, 1], own[np.uint64(place)] = place, to + length, to + length
        simd.prefetch(own, place + 8)
        simd.prefetch(copied, to + 80)
        room = min(len(data) - first, starts[group + np.uint64(1), 1] - to)
        _copy(copied, to, data, first, length, room)
    return starts[:, 0].copy(), own, copied


@subroutine
def _copy(target: Bytes, to: int, source: Bytes, first: int, length: int, room: int) -> None:
    """It may go on past the length, but not past the room."""
    at = 0
    if length + 16 <= room:
        while at < length:
            copy_16(target, to + at, source, first + at)
            at += 16
    while at < length:
        copy_1(target, to + at, source, first + at)
        at += 1


@kernel
def copy_spans(values: NDArray[Any], starts: Integers, offsets: Integers) -> NDArray[Any]:
    """Span i starts at `starts[i]`, and goes to `offsets[i]` in the result."""
    copied = np.empty(offsets[-1], values.dtype)
    for span in range(len(starts)):
        source, target = np.uint64(starts[span]), np.uint64(offsets[span])
        for at in range(np.uint64(offsets[span + 1]) - target):
            copied[target + at] = values[source + at]
    return copied


@kernel
def copy_spans_of_text(
    ends: Integers, data: Bytes, starts: Integers, offsets: Integers
) -> tuple[Integers, Bytes]:
    """The same for strings, whose own offsets are `ends`."""
    own = np.zeros(offsets[-1] + 1, np.int64)
    for span in range(len(starts)):
        source, target = np.uint64(starts[span]), np.uint64(offsets[span])
        shift = own[target] - ends[source]
        for at in range(np.uint64(1), np.uint64(offsets[span + 1] + 1) - target):
            own[target + at] = ends[source + at] + shift
    copied = np.empty(own[-1], np.uint8)
    for span in range(len(starts)):
        first, to = ends[np.uint64(starts[span])], own[np.uint64(offsets[span])]
        room = min(len(data) - first, len(copied) - to)
        _copy(copied, to, data, first, own[np.uint64(offsets[span + 1])] - to, room)
    return own, copied
