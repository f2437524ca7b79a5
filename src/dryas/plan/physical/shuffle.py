"""Lays out the operators that move records to a chosen partition, and the sort."""

from typing import Any

import numpy as np

from dryas.columns.batches import Batch
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Column, Objects
from dryas.formats.files import MOST_PARTITIONS
from dryas.lambdas.expressions import expression_of
from dryas.operators import sort as sorting
from dryas.operators.function import RecordFunction, WithKeys
from dryas.operators.sampling import Glances, Measure
from dryas.operators.shuffle.partitioners import Route, SplitByHash, SplitByIndex
from dryas.plan import nodes
from dryas.plan.physical.chain import Chain
from dryas.plan.physical.requests import Lowering, Run, held
from dryas.plan.physical.statistics import LARGEST_PARTITION, sample_of, sizes_of
from dryas.plan.placements import HASH

# Equal keys are together, but in no known partition. So it matches no scheme, not even itself.
ASSUMED = "assumed"

_SAMPLES_A_PARTITION = 48
_FEWEST_SORTED = 8  # partitions, since slow work may follow


def hash_partition(node: nodes.HashPartition, chain: Chain[Batch]) -> Chain[Batch]:
    key, (keys, scheme) = expression_of(node.key.call), chain.placement
    if key in keys and (scheme, chain.partitions) == (HASH, node.count):
        return chain.noted(f"{node.key.label}: partitioned so already")
    return chain.exchanged(SplitByHash(node.key, node.count), node.count).placed(key, scheme=HASH)


def partition_by(node: nodes.PartitionBy, chain: Chain[Batch]) -> Chain[Batch]:
    moved = chain.exchanged(SplitByIndex(node.key, node.count), node.count)
    return moved.placed(expression_of(node.key.call), scheme="index")


def assume_partitioned(node: nodes.AssumePartitioned, chain: Chain[Batch]) -> Chain[Batch]:
    key = expression_of(node.key.call)
    return chain if key in chain.placement.keys else chain.placed(key, scheme=ASSUMED)


def range_partition(node: nodes.RangePartition, chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    chain = yield from held(chain, any_split=True)
    starts, borders, positions = yield from _borders(chain, node.key, node.count, reverse=False)
    # Every border stands before all the records, so that equal keys stay together.
    zeros = np.zeros_like(positions)
    cut = sorting.CutUnsorted(starts, borders, zeros, False)
    moved = chain.then(WithKeys(node.key)).then(cut).exchanged(Route[Column](), node.count)
    scheme = f"ranges {node.digest(list(borders))[:32]}"
    return moved._replace(example=chain.example).placed(expression_of(node.key.call), scheme=scheme)


def sort(node: nodes.Sort, chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    fewest = min(chain.partitions, _FEWEST_SORTED)
    chain = yield from held(chain, any_split=True)
    (size,) = sizes_of((yield from sample_of(chain, Glances(measures=[Measure()]))), 1)
    count = max(size.partitions, min(fewest, size.records))
    if not node.is_pinned:  # a consumer holds all its records
        count = max(count, min(size.nbytes // LARGEST_PARTITION, MOST_PARTITIONS))
    borders = yield from _borders(chain, node.key, count, reverse=node.reverse)
    cut = sorting.CutAtBorders(*borders, node.reverse)
    moved = chain.then(WithKeys(node.key)).then(cut).exchanged(Route(), count)
    ordered = moved.then(sorting.Sort(node.reverse), example=chain.example)
    return ordered if node.is_pinned else ordered.cut("sort", count, size.records)


def top(node: nodes.Top, chain: Chain[Batch]) -> Lowering[Chain[Batch]]:
    sink = sorting.Top(f"top {node.count}", node.reverse, node.count)
    best = yield Run(
        chain.then(WithKeys(node.key)).end(sink), sink.combine, False, merge=sink.drain
    )
    return chain.from_the_driver(nodes.Scan(sink.label, [best], example=chain.example, counts=len))


def _borders(
    chain: Chain[Batch], key: RecordFunction, count: int, *, reverse: bool
) -> Lowering[tuple[Any, Any, Any]]:
    """The partitions' starts; and the keys at which ranges begin, with their positions."""
    size = _SAMPLES_A_PARTITION * count if count > 1 else 0
    found = yield from sample_of(chain, Glances(key.call), size)
    keys = [each for glance in found.glances for each in glance.key]
    positions = found.positions[np.array([bool(glance.key) for glance in found.glances], bool)]
    column = lift_if_many(keys)
    order = sorting.in_order(column, key.label, reverse=reverse)
    rows = np.sort(order[np.arange(1, count) * len(keys) // count] if keys else order)
    return found.starts, column.take(rows) if keys else Objects([]), positions[rows]
