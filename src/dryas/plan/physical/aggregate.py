"""Lays out `group_by` and `aggregate_by` under each strategy."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, cast

from dryas.columns.batches import Batch
from dryas.lambdas.expressions import RECORD, attribute, expression_of, item
from dryas.lambdas.mode import compiler_is_on
from dryas.operators.aggregate import by_key
from dryas.operators.aggregate.merge_summaries import MergeSummaries
from dryas.operators.aggregate.partials import WORTHWHILE_DRP, SplitSummaries
from dryas.operators.aggregate.whole_groups import MergeGroups, SplitGroups
from dryas.operators.shuffle.shares import Combine, Merge, Share, SplitShares, Table
from dryas.operators.step import Step
from dryas.plan.nodes import AggregateBy, GroupBy, Strategy
from dryas.plan.physical.chain import Chain
from dryas.plan.physical.statistics import consumers_for
from dryas.plan.placements import HASH, large_sizes
from dryas.reflection.copies import copied

_MOST_CONSUMERS = 64  # an exchange has up to producers × consumers shares
_FAN_IN = 8  # partitions that the middle layer of "hierarchical" combines
_REDUCTION = 8  # of its input's bytes, to expect of a grouping
_AUTO = f"strategy auto: tree, but hash for a batch whose sampled DRP is over {WORTHWHILE_DRP}"


def group_by(node: GroupBy, chain: Chain[Batch]) -> Chain[Batch]:
    count, new_key = _consumers_after(chain.partitions), attribute(RECORD, "key")
    reduces = any(each.name == "reduce" for each in node.requests or ())
    if node.requests is not None and not reduces:  # whose partitions older checkpoints hold
        # Less moves, so fewer consumers will do. DRYAS_COMPILE must not change their number.
        count = max(min(count, math.isqrt(chain.partitions - 1) + 1), chain.partitions // 64)
    if node.requests is None or not (compiler_is_on() or reduces):
        whole = partial(SplitGroups, node.key)
        return _grouped(node, chain, whole, MergeGroups(), count, new_key, "hash")
    # The bits of a reduction must not depend on the batches, by which "auto" chooses.
    strategy = "tree" if reduces and node.strategy == "auto" else node.strategy
    split = partial(SplitSummaries, node.key, node.requests, strategy=strategy)
    return _grouped(node, chain, split, MergeSummaries(node.requests), count, new_key, strategy)


def aggregate_by(node: AggregateBy, chain: Chain[Batch]) -> Chain[Batch]:
    # In Python a state costs no more to send than a record, so "tree" wins at every DRP.
    strategy = "tree" if node.strategy == "auto" else node.strategy
    states = partial(by_key.SplitStates, node.key, aggregator=node.aggregator)
    split: Any = partial(SplitGroups, node.key) if strategy == "hash" else states
    merge, count = by_key.MergeStates(node.aggregator), _consumers_after(chain.partitions)
    return _grouped(node, chain, split, merge, count, item(RECORD, 0), strategy)


def _consumers_after(producers: int) -> int:
    return max(min(producers, _MOST_CONSUMERS), producers // 16)


def _grouped(
    node: GroupBy | AggregateBy,
    chain: Chain[Batch],
    split: Callable[[int], SplitShares[Table]],
    merge: Step[Share[Table], Batch],
    consumers: int,
    new_key: Hashable,
    strategy: Strategy,
) -> Chain[Batch]:
    if chain.placement.keys and expression_of(node.key.call) in chain.placement.keys:
        merged = chain.then(split(1)).noted("partitioned by this key already").then(merge)
        return merged.placed(new_key, scheme=chain.placement.scheme)
    if not node.is_pinned and (needed := consumers_for(chain)) > consumers:
        chain, consumers = chain.cut("consumers", needed), needed
    if strategy == "hierarchical":
        count = chain.partitions
        layer = [range(start, min(start + _FAN_IN, count)) for start in range(0, count, _FAN_IN)]
        combined = chain.then(split(1)).regrouped(layer)
        moved = combined.exchanged(Combine(cast("Merge[Table]", merge), consumers), consumers)
    else:
        moved = chain.exchanged(split(consumers), consumers)
    moved = moved.noted(_AUTO if strategy == "auto" else f"strategy {strategy}")
    moved = moved._replace(sizes=large_sizes(size // _REDUCTION for size in moved.sizes))
    # Consumers have ranges of hashes, so several of them as one give the same groups in order.
    return moved.then(copied(merge, any_split=True)).placed(new_key, scheme=HASH)
