"""The Mersenne Twister, MT19937. It works out 624 words at a time, in a loop that LLVM vectorises.

Its memory has the state, room for the next state, one word left over, and the words to hand out.
"""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np

from dryas.compiler.library.maths.sha512 import DIGEST, write_digest
from dryas.compiler.library.numbers import shifted_right, unsigned_size
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import copy_bytes, give_up, pointer, scratch, select
from dryas.compiler.registry import bounded, outlined

BATCH = 624
FIRST = 2 * BATCH + 8  # of the words to hand out
END = FIRST + BATCH
WORD = 2**32 - 1

_MIDDLE = 397
_TOP_BIT = 2**31


def _next_of_start(word: int, at: int) -> int:
    return (1812433253 * (word ^ word >> 30) + at) & WORD


_START: Any = np.array([*accumulate(range(1, BATCH), _next_of_start, initial=19650218)], "u4").data


@bounded
def sow_int(words: Any, seed: int) -> None:
    """Its sign does not count."""
    key, size = scratch("i8", 1), unsigned_size(seed)
    key[0] = size
    _sow(words, pointer("u4", key), 2 if shifted_right(size, 32) else 1)


@outlined
@bounded
def sow_text(words: Any, data: Any, size: int) -> None:
    """The seed is the text and then its digest, as one big-endian int."""
    if (count := size + DIGEST) > 4 * BATCH:
        give_up("its seed is too long")
    key, digest = allocate("u4", count + 3 >> 2), scratch("u1", DIGEST)
    write_digest(digest, data, size)
    key[count - 1 >> 2] = 0
    for at in range(count):
        pointer("u1", key)[count - 1 - at] = data[at] if at < size else digest[at - size]
    count = count + 3 >> 2
    while count > 1 and not key[count - 1]:
        count -= 1
    _sow(words, key, count)


@outlined
@bounded
def _sow(words: Any, key: Any, count: int) -> None:
    """Two rounds stir the key into a fixed state. Each goes from the second word round to it."""
    word, turn, at = _START[0], 0, 1
    while at < BATCH:
        words[at] = word = (_START[at] ^ _folded(word) * 1664525) + (key[turn] + turn & WORD)
        turn, at = select(turn + 1 == count, 0, turn + 1), at + 1
    word = second = (words[1] ^ _folded(word) * 1664525) + key[turn] + turn
    at = 2
    while at < BATCH:
        words[at] = word = (words[at] ^ _folded(word) * 1566083941) - at
        at += 1
    words[0], words[1] = _TOP_BIT, (second ^ _folded(word) * 1566083941) - 1


@bounded
def _folded(word: int) -> int:
    return word ^ (word & WORD) >> 30


@outlined
@bounded
def refill(words: Any) -> None:
    words[FIRST - 1], at = words[END - 1], 0
    while at < BATCH:
        joined = words[at] & _TOP_BIT | words[at + 1] & (_TOP_BIT - 1)
        word = words[at + _MIDDLE] ^ joined >> 1 ^ (0 - (joined & 1)) & 0x9908B0DF
        words[BATCH + at] = word
        word ^= word >> 11
        word ^= word << 7 & 0x9D2C5680
        word ^= word << 15 & 0xEFC60000
        words[FIRST + at] = word ^ word >> 18
        at += 1
    copy_bytes(words, words + BATCH, 4 * BATCH)
