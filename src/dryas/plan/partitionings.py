"""Lays out the operators that move records to a chosen partition, and the sort."""

from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from dryas.columns.batches import Batch
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Objects
from dryas.lambdas.expressions import expression_of
from dryas.operators.function import RecordFunction, WithKeys
from dryas.operators.shuffle.partitioners import Route, SplitByHash, SplitByIndex
from dryas.operators.sort import CutAtBorders, CutUnsorted, Sort, Top, in_order
from dryas.plan.chain import Chain
from dryas.plan.nodes import HASH, Source
from dryas.plan.planner import Planner, held
from dryas.plan.surveying import survey

# Equal keys are together, but in no known partition. So it matches no scheme, not even itself.
ASSUMED = "assumed"

_SAMPLES_A_PARTITION = 48
_FEWEST_SORTED = 8  # partitions, since slow work may follow


@dataclass(frozen=True)
class HashPartition:
    key: RecordFunction
    count: int
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        key, (keys, scheme) = expression_of(self.key.call), chain.placement
        if key in keys and (scheme, chain.partitions) == (HASH, self.count):
            return chain.noted(f"{self.key.label}: partitioned so already")
        moved = chain.exchanged(SplitByHash(self.key, self.count), self.count)
        return moved.placed(key, scheme=HASH)


@dataclass(frozen=True)
class PartitionBy:
    index: RecordFunction
    count: int
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        moved = chain.exchanged(SplitByIndex(self.index, self.count), self.count)
        return moved.placed(expression_of(self.index.call), scheme="index")


@dataclass(frozen=True)
class AssumePartitioned:
    key: RecordFunction
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        key = expression_of(self.key.call)
        return chain if key in chain.placement.keys else chain.placed(key, scheme=ASSUMED)


@dataclass(frozen=True)
class RangePartition:
    key: RecordFunction
    count: int
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        from dryas.checkpoint.version_1.digests import digest_of

        chain = held(planner, chain, any_split=True)
        starts, borders, positions = _borders(planner, chain, self.key, self.count, reverse=False)
        # Every border stands before all the records, so that equal keys stay together.
        cut = CutUnsorted("cut at sampled keys", starts, borders, np.zeros_like(positions), False)
        moved = chain.then(WithKeys(self.key)).then(cut).exchanged(Route(), self.count)
        key = expression_of(self.key.call)
        scheme = f"ranges {digest_of(list(borders))[:32]}"
        return moved._replace(example=chain.example).placed(key, scheme=scheme)


@dataclass(frozen=True)
class SortBy:
    key: RecordFunction
    reverse: bool
    limit: int | None = None  # only so many are wanted, which makes it a top-k
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        if self.limit is not None:
            return self._top(planner, chain, self.limit)
        fewest = min(chain.partitions, _FEWEST_SORTED)
        chain = held(planner, chain, any_split=True)
        found = survey(planner, chain)
        count = max(found.partitions, min(fewest, found.count))
        borders = _borders(planner, chain, self.key, count, reverse=self.reverse)
        cut = CutAtBorders("cut at sampled keys", *borders, self.reverse)
        moved = chain.then(WithKeys(self.key)).then(cut).exchanged(Route(), count)
        return moved.then(Sort("sort", self.reverse, chain.example))

    def _top(self, planner: Planner, chain: Chain[Batch], limit: int) -> Chain[Batch]:
        top, keyed = Top(f"top {limit}", self.reverse, limit), chain.then(WithKeys(self.key))
        if planner.explains:
            return keyed.noted(top.label)._replace(example=chain.example)
        with closing(planner.run(keyed.end(top))) as states:
            best = top.combine(states)
        return Chain.of(Source(top.label, [best], example=chain.example, counts=len), chain.memory)


def _borders(
    planner: Planner, chain: Chain[Batch], key: RecordFunction, count: int, *, reverse: bool
) -> tuple[Any, Any, Any]:
    """The partitions' starts; and the keys at which ranges begin, with their positions."""
    found = survey(planner, chain, _SAMPLES_A_PARTITION * count if count > 1 else 0)
    keys, positions = [], []
    for position, record in zip(found.positions.tolist(), found.sample, strict=True):
        with suppress(Exception):  # a task will raise it, or one that comes before it
            keys.append(key.call(record))
            positions.append(position)
    column = lift_if_many(keys)
    order = in_order(column, key.label, reverse=reverse)
    rows = np.sort(order[np.arange(1, count) * len(keys) // count] if keys else order)
    return found.starts, column.take(rows) if keys else Objects([]), np.array(positions, int)[rows]
