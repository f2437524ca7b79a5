"""Lays out the operators that treat a query as one sequence, across its partitions."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from dryas.columns.batches import Batch, Block
from dryas.columns.kinds import Objects
from dryas.operators import positional
from dryas.operators.function import RecordFunction
from dryas.operators.positional import Between, Prefix, count_records
from dryas.operators.sinks import Deliver, GatherColumn
from dryas.plan.chain import Chain
from dryas.plan.nodes import Source
from dryas.plan.planner import Planner, held, starts_of
from dryas.runtime.job import Broadcast


def enumerated(planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
    chain = held(planner, chain)
    return chain.then(positional.Enumerate(starts_of(planner, chain)))


def zipped(planner: Planner, chain: Chain[Batch], other: Chain[Batch]) -> Chain[Batch]:
    chain, other = held(planner, chain), held(planner, other)
    starts, other_starts = starts_of(planner, chain), starts_of(planner, other)
    if starts == other_starts:
        return chain.then(positional.Zip(starts, starts, other.example), other.edge())
    reads = [_overlapping(other_starts, *span) for span in pairwise(starts)]
    step = positional.Zip(starts, [other_starts[each.start] for each in reads], other.example)
    return chain.then(step, other.edge(reads))


def windows(size: int, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
    chain = held(planner, chain)
    starts = starts_of(planner, chain)
    reads = [_overlapping(starts, stop, stop + size - 1) for stop in starts[1:]]
    return chain.then(positional.Windows(size), chain.then(positional.Heads(size - 1)).edge(reads))


def resplit(count: int, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
    """The same records in the same order, in `count` even partitions."""
    chain = held(planner, chain)
    starts = starts_of(planner, chain)
    spans = list(pairwise(starts[-1] * index // count for index in range(count + 1)))
    reads = [_overlapping(starts, *span) for span in spans]
    cuts = [
        (a - starts[r.start], b - starts[r.start]) for (a, b), r in zip(spans, reads, strict=True)
    ]
    return chain.regrouped(reads).then(positional.Spans("split evenly", cuts))


def _overlapping(starts: Sequence[int], first: int, stop: int) -> range:
    """The partitions that hold some of these positions."""
    last = min(bisect_left(starts, stop), len(starts) - 1)
    return range(min(bisect_right(starts, first) - 1, last), last) if first < stop else range(0)


def crossed(planner: Planner, chain: Chain[Batch], other: Chain[Batch]) -> Chain[Batch]:
    return chain.then(positional.Cross(other.example), Broadcast(other.gathered(GatherColumn())))


def concatenated(planner: Planner, *chains: Chain[Batch]) -> Chain[Batch]:
    owners = [(owner, own) for owner, each in enumerate(chains) for own in range(each.partitions)]
    first, *others = (
        each.regrouped([[own] if owner == index else [] for owner, own in owners])
        for index, each in enumerate(chains)
    )
    # The records' types may differ, in which case a compiled function's batches trip.
    step = positional.Appended("concat", first.example if _alike(chains) else Objects([]))
    return first.then(step, *(each.edges[0] for each in others))


def _alike(chains: Sequence[Chain[Batch]]) -> bool:
    kinds = [each.example.kind for each in chains]
    return all(kind == kinds[0] and kind is not Objects for kind in kinds)


def in_one_partition(planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
    return chain.regrouped([range(chain.partitions)]) if chain.partitions > 1 else chain


@dataclass(frozen=True)
class Sample:
    fraction: float
    seed: int
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        chain = held(planner, chain)
        choose = partial(positional.at_random, self.fraction, self.seed)
        return chain.then(positional.Chosen("sample", starts_of(planner, chain), choose))


@dataclass(frozen=True)
class Skip:
    """A number of records, or those that pass a test."""

    count: int = 0
    test: RecordFunction | None = None
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        chain = held(planner, chain)
        starts, count = starts_of(planner, chain), self.count
        if self.test is not None:
            count = sum(_prefix(planner, chain, Prefix(self.test, keeps_records=False)))
        label = f"skip({count})" if self.test is None else self.test.label
        return chain.then(Between(label, starts, count, starts[-1]))


@dataclass(frozen=True)
class Limit:
    """A number of records, or those that pass a test. Later partitions are not run."""

    count: int = 0
    test: RecordFunction | None = None
    keeps_records = True

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        label = f"limit({self.count})" if self.test is None else self.test.label
        if planner.explains:
            return chain.noted(label)
        if self.test is None:
            blocks = self._first_blocks(planner, chain)
        else:
            blocks = _prefix(planner, chain, Prefix(self.test, keeps_records=True))
        source = Source(label, blocks or [[]], iter, example=chain.example, counts=count_records)
        return Chain.of(source, chain.memory)

    def _first_blocks(self, planner: Planner, chain: Chain[Batch]) -> list[Block]:
        blocks, wanted = [], self.count
        with closing(planner.run(chain.end(Deliver(wanted)), lazy=True)) as values:
            while wanted and (value := next(values, None)):
                blocks.append(Deliver(wanted).drain(iter(value[0]))[0])
                if (wanted := wanted - count_records(blocks[-1])) and value[1] is not None:
                    raise value[1]
        return blocks


def _prefix(planner: Planner, chain: Chain[Batch], sink: Prefix) -> list[Any]:
    found = []
    with closing(planner.run(chain.end(sink), lazy=True)) as values:
        for value, has_stopped, failure in values:
            if failure is not None:
                raise failure
            found.append(value)
            if has_stopped:
                break
    return found
