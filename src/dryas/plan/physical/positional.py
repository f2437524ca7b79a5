"""Lays out the operators that treat a query as one sequence, across its partitions."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

from dryas.columns.batches import Batch, Block, count_records
from dryas.columns.kinds import Objects
from dryas.columns.records import Records
from dryas.errors import TaskError
from dryas.operators import positional
from dryas.operators.positional import Between
from dryas.operators.sinks import Deliver, Prefix
from dryas.plan.nodes import Limit, Resplit, Sample, Scan, Skip, SkipWhile, SlidingWindow, TakeWhile
from dryas.plan.physical.chain import Chain
from dryas.plan.physical.requests import Lowering, Run, held
from dryas.plan.physical.statistics import starts_of
from dryas.runtime.job import Broadcast

_MOST_EDGES = 64  # of a stage of `concat`


def enumerated(chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    chain, starts = yield from _counted(chain)
    return chain.then(positional.Enumerate(starts))


def zipped(chain: Chain[Batch], other: Chain[Batch]) -> Lowering[Chain[Batch]]:
    chain, starts = yield from _counted(chain)
    other, other_starts = yield from _counted(other)
    pairs = Records.of_tuples(chain.example, other.example)
    if starts == other_starts:
        return chain.then(positional.Zip(starts, starts), other.edge(), example=pairs)
    reads = [_overlapping(other_starts, *span) for span in pairwise(starts)]
    step = positional.Zip(starts, [other_starts[each.start] for each in reads])
    return chain.then(step, other.edge(reads), example=pairs)


def windows(node: SlidingWindow, chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    chain, starts = yield from _counted(chain)
    reads = [_overlapping(starts, stop, stop + node.size - 1) for stop in starts[1:]]
    heads = chain.then(Between("first records", [(0, node.size - 1)] * chain.partitions))
    return chain.then(positional.Windows(node.size), heads.edge(reads))


def resplit(node: Resplit, chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    chain, starts = yield from _counted(chain)
    spans = list(pairwise(starts[-1] * index // node.count for index in range(node.count + 1)))
    reads = [_overlapping(starts, *span) for span in spans]
    cuts = [
        (a - starts[r.start], b - starts[r.start]) for (a, b), r in zip(spans, reads, strict=True)
    ]
    return chain.regrouped(reads).then(Between("split evenly", cuts))


def crossed(chain: Chain[Batch], other: Chain[Batch]) -> Chain[Batch]:
    pairs = Records.of_tuples(chain.example, other.example)
    whole = Broadcast(other.gathered(positional.GatherColumn()))
    return chain.then(positional.Cross(), whole, example=pairs)


def concatenated(chains: Sequence[Chain[Batch]]) -> Chain[Batch]:
    """A stage costs its edges times its partitions, so many inputs are joined up a tree."""
    while len(chains) > _MOST_EDGES:
        runs = (chains[at : at + _MOST_EDGES] for at in range(0, len(chains), _MOST_EDGES))
        chains = [_appended(run) if len(run) > 1 else run[0] for run in runs]
    return _appended(chains)


def _appended(chains: Sequence[Chain[Batch]]) -> Chain[Batch]:
    *starts, total = accumulate((each.partitions for each in chains), initial=0)

    def in_its_place(chain: Chain[Batch], start: int) -> Chain[Batch]:
        reads: list[Sequence[int]] = [()] * total
        reads[start : start + chain.partitions] = [(own,) for own in range(chain.partitions)]
        return chain.regrouped(reads)

    first, *others = map(in_its_place, chains, starts)
    # The records' types may differ, in which case a compiled function's batches trip.
    kinds = [each.example.kind for each in chains]
    are_alike = all(kind == kinds[0] and kind is not Objects for kind in kinds)
    example = first.example if are_alike else Objects([])
    return first.then(positional.Appended(), *(each.edges[0] for each in others), example=example)


def sampled(node: Sample, chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    chain, starts = yield from _counted(chain)
    choose = partial(positional.at_random, node.fraction, node.seed)
    return chain.then(positional.Chosen("sample", starts, choose))


def skipped(node: Skip | SkipWhile, chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    chain, starts = yield from _counted(chain)
    if isinstance(node, Skip):
        label, count = f"skip({node.count})", node.count
    else:
        stage = chain.end(Prefix(node.test, keeps_records=False))
        label, count = node.test.label, sum((yield Run(stage, _prefix, True, lazy=True)))
    return chain.then(Between(label, [(count - at, starts[-1] - at) for at in starts[:-1]]))


def limited(node: Limit | TakeWhile, chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    """Later partitions are not run."""
    if isinstance(node, Limit):
        label, stage = f"limit({node.count})", chain.end(Deliver(node.count))
        blocks = yield Run(stage, partial(_first_blocks, node.count), False, lazy=True)
    else:
        label, stage = node.test.label, chain.end(Prefix(node.test, keeps_records=True))
        blocks = yield Run(stage, _prefix, False, lazy=True)
    scan = Scan(label, blocks or [[]], iter, example=chain.example, counts=count_records)
    return chain.from_the_driver(scan)


def _counted(chain: Chain[Batch]) -> Lowering[tuple[Chain[Batch], Sequence[int]]]:
    chain = yield from held(chain)
    return chain, (yield from starts_of(chain))


def _overlapping(starts: Sequence[int], first: int, stop: int) -> range:
    """The partitions that hold some of these positions."""
    last = min(bisect_left(starts, stop), len(starts) - 1)
    return range(min(bisect_right(starts, first) - 1, last), last) if first < stop else range(0)


def _first_blocks(wanted: int, values: Iterator[tuple[Block, TaskError | None]]) -> list[Block]:
    blocks = []
    while wanted and (value := next(values, None)):
        blocks.append(Deliver(wanted).drain(iter(value[0]))[0])
        if (wanted := wanted - count_records(blocks[-1])) and value[1] is not None:
            raise value[1]
    return blocks


def _prefix(values: Iterator[tuple[Any, bool, TaskError | None]]) -> list[Any]:
    found = []
    for value, has_stopped, failure in values:
        if failure is not None:
            raise failure
        found.append(value)
        if has_stopped:
            break
    return found
