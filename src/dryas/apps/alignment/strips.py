"""Distinct sequences, and strips of them that fill the lanes of the kernel for all pairs."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.kernels.alignment import key_bytes
from dryas.kernels.keys import Scheme, score_only
from dryas.kernels.sequences import Sequences

Place: TypeAlias = tuple[int, int]  # of a block: its row and its column

MOST_LETTERS = 160_000  # in a strip: a block then takes about a second

_STRIPS = 64  # to a side, which makes some two thousand blocks to balance
_FEWEST_LETTERS = 16_000  # and about 10 ms
_MOST_SEQUENCES = 512
_WIDEST_REGISTER = 64  # bytes


class Side:
    """`distinct[slots[i]]` is input sequence i. They come in input order, or else by `key`."""

    def __init__(self, encoded: list[bytes], key: Any = None) -> None:
        once = dict.fromkeys(encoded)
        self.distinct = list(once) if key is None else sorted(once, key=key)
        slot_of = {sequence: slot for slot, sequence in enumerate(self.distinct)}
        self.slots = np.array([slot_of[sequence] for sequence in encoded])
        self.lengths = np.array([len(sequence) for sequence in self.distinct])

    @property
    def firsts(self) -> NDArray[np.intp]:
        """For each slot, the position of its first copy."""
        return np.unique(self.slots, return_index=True)[1]


def cut(lengths: NDArray[np.int64], scheme: Scheme, fewest: int = _FEWEST_LETTERS) -> list[int]:
    """The borders of strips, each a whole number of registers wide unless the lengths jump.

    The lengths ascend.
    """
    ends = np.cumsum(lengths)
    letters = np.clip(lengths.sum() // _STRIPS, fewest, MOST_LETTERS)
    borders = [0]
    while (start := borders[-1]) < len(ends):
        shortest = int(lengths[start])
        lanes = _WIDEST_REGISTER // key_bytes(score_only(scheme), shortest)
        count = int(np.searchsorted(ends, ends[start] - shortest + letters)) + 1 - start
        jump = int(np.searchsorted(lengths, 2 * shortest + 64))
        borders.append(min(start + min(count + -count % lanes, _MOST_SEQUENCES), jump))
    return borders


def strips_of(
    sequences: Sequences, numbers: NDArray[np.intp], scheme: Scheme
) -> Iterator[tuple[NDArray[np.intp], Sequences]]:
    """Some of the sequences, in strips as large as may be, each with its sequences' numbers."""
    lengths = sequences.lengths_at(numbers)
    ascending = numbers[np.argsort(lengths, kind="stable")]
    for start, stop in pairwise(cut(np.sort(lengths), scheme, MOST_LETTERS)):
        own = ascending[start:stop]
        yield own, Sequences.of([sequences.at(each).tobytes() for each in own])
