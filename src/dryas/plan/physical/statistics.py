"""A look at the data before an operator is laid out: how much there is, and a sample of it."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from dryas.columns.batches import Batch, Block, records
from dryas.columns.records import Shape
from dryas.columns.row import Row
from dryas.operators.positional import Chosen, among
from dryas.operators.sinks import Deliver, Materialize
from dryas.plan.physical.chain import Chain
from dryas.plan.physical.requests import CountRecords, Lowering, Run

_PARTITION_BYTES = 8 << 20
_PARTITION_RECORDS = 1 << 18
_MOST_CONSUMERS = 4096
_FEW = 16  # records of a partition, for a glance


class Sample(NamedTuple):
    starts: Sequence[int]  # as `starts_of` gives them
    positions: Any
    records: list[Any]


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


def starts_of(chain: Chain[Batch]) -> Lowering[Sequence[int]]:
    """Of a held chain: the position of each partition's first record, and then their total."""
    if chain.scan is not None and chain.scan.counts is not None:
        counts = list(map(chain.scan.counts, chain.scan.parts))
    else:
        counts = yield CountRecords(chain)
    return list(accumulate(counts, initial=0))


def sample_of(chain: Chain[Batch], size: int = 64) -> Lowering[Sample]:
    """One record from each of `size` equal stretches of a held chain, whatever its partitions."""
    starts = yield from starts_of(chain)
    size = min(size, starts[-1])
    # The golden ratio's multiples, so that no period in the data lines up with the sample.
    offsets = np.arange(size) * 0.6180339887498949 % 1
    places = (np.arange(size) + offsets) * starts[-1] / max(1, size)
    positions = np.unique(places.astype(np.int64))
    stage = chain.then(Chosen("sample", starts, partial(among, positions))).end(Materialize())
    found = (yield Run(stage, _records, True)) if size else []
    return Sample(starts, positions[: len(found)], found)


def first_records(chain: Chain[Batch], partitions: int) -> Lowering[list[Any]]:
    """A few from each of the first partitions. A failure is left for the query to raise."""

    def read(values: Iterator[tuple[Block, object]]) -> list[Any]:
        return _records(block for block, _ in values)

    stage = dataclasses.replace(
        chain.end(Deliver(_FEW)), partitions=min(partitions, chain.partitions)
    )
    found: list[Any] = yield Run(stage, read, True)
    return found


def size_of(sample: Sample, shapes: Collection[Shape] = (), row_bytes: int = 0) -> Size:
    """A row of one of these `shapes` counts as `row_bytes`, whichever columns it has kept."""
    names = {name for shape in shapes for name in shape.names}
    classes = {shape.cls for shape in shapes}

    def measure(value: Any) -> int:
        """Of content. It goes by the value alone, since plans must be the same everywhere."""
        if isinstance(value, str | bytes):
            return len(value) + 8
        is_row = shapes and isinstance(value, Row) and names.issuperset(value._names)
        if is_row or type(value) in classes:
            return row_bytes
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            value = [getattr(value, each.name, None) for each in dataclasses.fields(value)]
        if isinstance(value, tuple | list | dict):
            items = list(value.values()) if isinstance(value, dict) else value
            some = items[:: len(items) // 32 + 1]
            return sum(map(measure, some)) * len(items) // max(1, len(some))
        return value.nbytes if isinstance(value, np.ndarray) else 8

    some = sample.records[:: len(sample.records) // 64 + 1]
    return Size(sample.starts[-1], max(8, sum(map(measure, some)) // max(1, len(some))))


def bytes_of_a_row(chain: Chain[Batch]) -> Lowering[int]:
    """With all its columns, of the widest table behind the chain."""
    widest = 0
    for table, rows in chain.tables.values():
        if not (found := table.row_bytes(rows.scan.parts if rows.scan else ())):
            found = size_of(Sample([0], None, (yield from first_records(rows, 2)))).record_bytes
        widest = max(widest, found)
    return widest


def _records(blocks: Iterator[Block]) -> list[Any]:
    return [record for block in blocks for record in records(block)]
