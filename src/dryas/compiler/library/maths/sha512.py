"""SHA-512, as FIPS 180-4 defines it. `random` uses it on a seed that is text."""

from __future__ import annotations

from typing import Any

import numpy as np

from dryas.compiler.library.numbers import shifted_right
from dryas.compiler.lowering.memory import allocate
from dryas.compiler.lowering.primitives import copy_bytes, external, pointer, scratch
from dryas.compiler.registry import bounded, outlined

DIGEST = 64  # bytes
_ROUNDS = 80
_PRIMES = [n for n in range(2, 410) if all(n % d for d in range(2, min(n, 21)))]

_funnel = external("i64 llvm.fshr.i64(i64, i64, i64)")
_swapped = external("i64 llvm.bswap.i64(i64)")  # its words are big-endian


def _fractions(primes: list[int], degree: int) -> Any:
    """The first 64 bits after the point in the root of each, by Newton's method."""
    roots = []
    for prime in primes:
        power, root = prime << 64 * degree, int(prime ** (1 / degree) + 1) << 64
        while root**degree > power:
            root = ((degree - 1) * root + power // root ** (degree - 1)) // degree
        roots.append(root % 2**64)
    return np.array(roots, np.uint64).view(np.int64).data


_START, _CONSTANTS = _fractions(_PRIMES[:8], 2), _fractions(_PRIMES, 3)


@outlined
@bounded
def write_digest(to: Any, data: Any, size: int) -> None:
    count = (size + 16 >> 7) + 1 << 4  # of words, with the padding
    padded, state, at = allocate("i8", count), pointer("i8", to), size >> 3
    while at < count:
        padded[at], at = 0, at + 1
    copy_bytes(padded, data, size)
    pointer("u1", padded)[size], padded[count - 1] = 0x80, _swapped(8 * size)
    copy_bytes(state, _START, DIGEST)
    for start in range(0, count, 16):
        _absorb(state, padded + start)
    for at in range(8):
        state[at] = _swapped(state[at])


@bounded
def _absorb(state: Any, block: Any) -> None:
    words = scratch("i8", _ROUNDS)
    a, b, c, d = state[0], state[1], state[2], state[3]
    e, f, g, h = state[4], state[5], state[6], state[7]
    for at in range(_ROUNDS):
        if at < 16:
            word = _swapped(block[at])
        else:
            x, y = words[at - 15], words[at - 2]
            word = words[at - 16] + (_turned(x, 1) ^ _turned(x, 8) ^ shifted_right(x, 7))
            word += words[at - 7] + (_turned(y, 19) ^ _turned(y, 61) ^ shifted_right(y, 6))
        words[at] = word
        first = h + (_turned(e, 14) ^ _turned(e, 18) ^ _turned(e, 41)) + (g ^ e & (f ^ g))
        first += _CONSTANTS[at] + word
        second = (_turned(a, 28) ^ _turned(a, 34) ^ _turned(a, 39)) + (a & b | c & (a | b))
        a, b, c, d, e, f, g, h = first + second, a, b, c, d + first, e, f, g
    state[0], state[1], state[2], state[3] = state[0] + a, state[1] + b, state[2] + c, state[3] + d
    state[4], state[5], state[6], state[7] = state[4] + e, state[5] + f, state[6] + g, state[7] + h


def _turned(word: int, count: int) -> int:
    return _funnel(word, word, count)
