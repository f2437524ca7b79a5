"""A look at held data before a join or a sort: how much there is, and a sample of it."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dryas.columns.batches import Batch, records
from dryas.operators.positional import Chosen, among
from dryas.operators.sinks import Materialize
from dryas.plan.chain import Chain
from dryas.plan.planner import Planner, starts_of

_PARTITION_BYTES = 8 << 20
_PARTITION_RECORDS = 1 << 18
_MOST_CONSUMERS = 4096


class Survey(NamedTuple):
    starts: Sequence[int]
    positions: Any  # of the sample
    sample: list[Any]

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.starts[-1]

    @property
    def record_bytes(self) -> int:
        some = self.sample[:: len(self.sample) // 64 + 1]
        return max(8, sum(map(_size, some)) // max(1, len(some)))

    @property
    def nbytes(self) -> int:
        return self.count * self.record_bytes

    @property
    def partitions(self) -> int:
        """Each is quick to sort or index. A large exchange has larger ones, for fewer shares."""
        wanted = max(self.count // _PARTITION_RECORDS, self.nbytes // _PARTITION_BYTES) + 1
        return min(max(min(wanted, 64), wanted // 3), _MOST_CONSUMERS)


def survey(planner: Planner, chain: Chain[Batch], size: int = 64) -> Survey:
    """The sample has one record from each of `size` equal stretches, whatever the partitions."""
    starts = starts_of(planner, chain)
    size = min(size, starts[-1])
    # The golden ratio's multiples, so that no period in the data lines up with the sample.
    offsets = np.arange(size) * 0.6180339887498949 % 1
    positions = np.unique(
        ((np.arange(size) + offsets) * starts[-1] / max(1, size)).astype(np.int64)
    )
    stage = chain.then(Chosen("sample", starts, partial(among, positions))).end(Materialize())
    sample = [record for block in planner.run(stage) for record in records(block)] if size else []
    return Survey(starts, positions, sample)


def _size(value: Any) -> int:
    """Bytes of content. It goes by the value alone, since plans must be the same everywhere."""
    if isinstance(value, str | bytes):
        return len(value) + 8
    if isinstance(value, tuple | list | dict):
        items = list(value.values()) if isinstance(value, dict) else value
        some = items[:: len(items) // 32 + 1]
        return sum(map(_size, some)) * len(items) // max(1, len(some))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _size([getattr(value, each.name, None) for each in dataclasses.fields(value)])
    return value.nbytes if isinstance(value, np.ndarray) else 8
