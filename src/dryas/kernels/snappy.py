"""Expands Snappy's raw format: bytes that are given, and copies of earlier ones."""

from typing import Any

from dryas.kernels.jit import subroutine
from dryas.kernels.unaligned import copy_1, copy_8, copy_16, word_at


@subroutine
def expand(source: Any, at: int, stop: int, target: Any, first: int, end: int) -> bool:
    """Whether it filled just its place. It may touch the 16 bytes after each span."""
    while at < stop and source[at] > 127:  # the length, which is known already
        at += 1
    at, to = at + 1, first
    while at < stop:
        word = word_at(source, at)
        kind, length, rest = word & 3, (word >> 2 & 63) + 1, word >> 8
        if kind == 0:
            at += 1
            if length > 60:
                at, length = at + length - 60, (rest & (1 << 8 * (length - 60)) - 1) + 1
            if at + length > stop or to + length > end:
                return False
            copy_16(target, to, source, at)
            for done in range(16, length, 16):
                copy_16(target, to + done, source, at + done)
            at += length
        else:
            if kind == 1:
                at, length, back = at + 2, (word >> 2 & 7) + 4, (word & 224) << 3 | rest & 255
            else:
                at, back = (at + 3, rest & 0xFFFF) if kind == 2 else (at + 5, rest & 0xFFFFFFFF)
            if not 0 < back <= to - first or to + length > end:
                return False
            if back >= 8:
                copy_8(target, to, target, to - back)
                for done in range(8, length, 8):
                    copy_8(target, to + done, target, to + done - back)
            else:
                for done in range(length):
                    copy_1(target, to + done, target, to + done - back)
        to += length
    return at == stop and to == end
