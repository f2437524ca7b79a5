"""How many partitions a source has. That follows from its data alone, never from the workers."""

import operator
from itertools import pairwise

from dryas.errors import InputError
from dryas.formats.files import MOST_PARTITIONS

COARSE_BYTES = 4 << 20
_COARSE_NUMBERS = 1 << 18
_FINE_SPLIT = 256  # short inputs split this finely, since one record may be hours of work
_MOST_RECORDS = 1 << 20  # in a partition, until the partitions run out
_MOST_BYTES = 64 << 20  # likewise


def check_partitions(partitions: int) -> int:
    if not 1 <= operator.index(partitions) <= MOST_PARTITIONS:
        raise InputError(f"partitions must be from 1 to {MOST_PARTITIONS:,}, not {partitions}")
    return int(partitions)


def split_evenly(records: int, partitions: int | None, nbytes: int = 0) -> list[slice]:
    if partitions is None:
        wanted = max(_FINE_SPLIT, records // _MOST_RECORDS, nbytes // _MOST_BYTES)
        partitions = max(1, min(records, wanted, MOST_PARTITIONS))
    count = check_partitions(partitions)
    borders = [records * index // count for index in range(count + 1)]
    return [slice(start, stop) for start, stop in pairwise(borders)]


def split_coarsely(records: int, width: int = 1) -> list[slice]:
    """For compiled work, where a row of `width` numbers costs far less than a partition."""
    most = max(1, _COARSE_NUMBERS // max(1, width))
    return split_evenly(records, max(1, min(-(-records // most), MOST_PARTITIONS)))
