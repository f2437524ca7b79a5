"""A look at the data before an operator is laid out: how much there is, and a sample of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from dryas.columns.batches import Batch
from dryas.operators.positional import Chosen, among
from dryas.operators.sampling import Glance, Glances, Measure
from dryas.plan.physical.chain import Chain
from dryas.plan.physical.requests import CountRecords, Lowering, Run

_PARTITION_BYTES = 8 << 20
_PARTITION_RECORDS = 1 << 18
_MOST_CONSUMERS = 4096
LARGEST_PARTITION = 128 << 20  # bytes, that a consumer of a very large exchange should get
_LARGEST_PRODUCER = 2 << 30  # bytes, to expect of a partition, which must fit in memory
_FEW = 16  # records of a partition, for a glance


class Sample(NamedTuple):
    starts: Sequence[int]  # as `starts_of` gives them
    positions: Any
    glances: list[Glance]


class Size(NamedTuple):
    records: int
    record_bytes: int

    @property
    def nbytes(self) -> int:
        return self.records * self.record_bytes

    @property
    def partitions(self) -> int:
        """Each is quick to sort or index. A large exchange has larger ones, for fewer shares."""
        wanted = max(self.records // _PARTITION_RECORDS, self.nbytes // _PARTITION_BYTES) + 1
        return min(max(min(wanted, 64), wanted // 3), _MOST_CONSUMERS)


def consumers_for(chain: Chain[Batch]) -> int:
    """Of a grouping, which may have as many keys as records. An engine joins those that get few."""
    nbytes = min(sum(chain.sizes), chain.partitions * _LARGEST_PRODUCER)
    return min(nbytes // LARGEST_PARTITION, _MOST_CONSUMERS)


def starts_of(chain: Chain[Batch]) -> Lowering[Sequence[int]]:
    """Of a held chain: the position of each partition's first record, and then their total."""
    if chain.scan is not None and chain.scan.counts is not None:
        counts = list(map(chain.scan.counts, chain.scan.parts))
    else:
        counts = yield CountRecords(chain)
    return list(accumulate(counts, initial=0))


def sample_of(chain: Chain[Batch], glances: Glances, size: int = 64) -> Lowering[Sample]:
    """Of one record in each of `size` equal stretches of a held chain, whatever its partitions."""
    starts = yield from starts_of(chain)
    size = min(size, starts[-1])
    # The golden ratio's multiples, so that no period in the data lines up with the sample.
    offsets = np.arange(size) * 0.6180339887498949 % 1
    places = (np.arange(size) + offsets) * starts[-1] / max(1, size)
    positions = np.unique(places.astype(np.int64))
    stage = chain.then(Chosen("sample", starts, partial(among, positions))).end(glances)
    found = (yield Run(stage, _flattened, True)) if size else []
    return Sample(starts, positions[: len(found)], found)


def first_glances(chain: Chain[Batch], glances: Glances) -> Lowering[list[Glance]]:
    """At a few records of the first two partitions. A failure is left for the query to raise."""
    stage = replace(chain.end(replace(glances, limit=_FEW)), partitions=min(2, chain.partitions))
    found: list[Glance] = yield Run(stage, _flattened, True)
    return found


def sizes_of(sample: Sample, measures: int) -> list[Size]:
    """By each of the sample's measures."""
    return [Size(sample.starts[-1], _mean_size(sample.glances, each)) for each in range(measures)]


def bytes_of_a_row(chain: Chain[Batch]) -> Lowering[int]:
    """With all its columns, of the widest table behind the chain."""
    widest = 0
    for table, rows in chain.tables.values():
        if not (found := table.row_bytes(rows.scan.parts if rows.scan else ())):
            found = _mean_size((yield from first_glances(rows, Glances(measures=[Measure()]))), 0)
        widest = max(widest, found)
    return widest


def _mean_size(glances: list[Glance], measure: int) -> int:
    some = glances[:: len(glances) // 64 + 1]
    return max(8, sum(each.sizes[measure] for each in some) // max(1, len(some)))


def _flattened(parts: Iterator[list[Glance]]) -> list[Glance]:
    return [each for part in parts for each in part]
