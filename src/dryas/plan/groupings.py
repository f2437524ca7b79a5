"""Lays out `group_by` and `aggregate_by` under each strategy, and decomposes selectors."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, TypeAlias

from dryas.columns.batches import Batch
from dryas.lambdas.expressions import RECORD, attribute, expression_of, item
from dryas.lambdas.translate import compiler_is_on, translate
from dryas.lambdas.tree import NotCompiledError
from dryas.operators.aggregate.aggregator import Aggregator
from dryas.operators.aggregate.by_key import (
    Combine,
    MergeGroups,
    MergeStates,
    SplitGroups,
    SplitStates,
    Unmoved,
)
from dryas.operators.aggregate.partials import WORTHWHILE_DRP, MergeSummaries, SplitSummaries
from dryas.operators.aggregate.summary import Request, requests_of
from dryas.operators.function import RecordFunction
from dryas.operators.narrow import Filter
from dryas.plan.chain import Chain
from dryas.plan.nodes import HASH, Compound, Node, Transform
from dryas.plan.planner import Planner

Strategy: TypeAlias = Literal["auto", "hash", "tree", "hierarchical"]

_MOST_CONSUMERS = 64  # an exchange has up to producers × consumers shares
_FAN_IN = 8  # partitions that the middle layer of "hierarchical" combines
_AUTO = f"strategy auto: tree, but hash for a batch whose sampled DRP is over {WORTHWHILE_DRP}"


def consumers_after(producers: int) -> int:
    return max(min(producers, _MOST_CONSUMERS), producers // 16)


@dataclass(frozen=True)
class GroupBy:
    key: RecordFunction
    strategy: Strategy
    requests: Sequence[Request] | None = None  # all that is asked of a group, if not its records
    selectors: Sequence[RecordFunction] = ()  # which ask it

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        count, new_key = consumers_after(chain.partitions), attribute(RECORD, "key")
        if self.requests is not None:
            # Less moves, so fewer consumers will do. DRYAS_COMPILE must not change their number.
            count = max(min(count, math.isqrt(chain.partitions - 1) + 1), chain.partitions // 64)
        # They are read again, since a value that one of them passes to a fold may have changed.
        requests = _requests(self.selectors) if self.requests is not None else None
        if requests is None or not compiler_is_on():
            split: Any = partial(SplitGroups, self.key)
            return _grouped(chain, self.key, split, MergeGroups(), count, new_key, "hash")
        split = partial(SplitSummaries, self.key, requests, strategy=self.strategy)
        merge = MergeSummaries(requests)
        return _grouped(chain, self.key, split, merge, count, new_key, self.strategy)


@dataclass(frozen=True)
class AggregateBy:
    key: RecordFunction
    strategy: Strategy
    aggregator: Aggregator[Any, Any]

    def __call__(self, planner: Planner, chain: Chain[Batch]) -> Chain[Batch]:
        # In Python a state costs no more to send than a record, so "tree" wins at every DRP.
        strategy = "tree" if self.strategy == "auto" else self.strategy
        split: Any = partial(SplitStates, self.key, aggregator=self.aggregator)
        split = partial(SplitGroups, self.key) if strategy == "hash" else split
        merge, count = MergeStates(self.aggregator), consumers_after(chain.partitions)
        return _grouped(chain, self.key, split, merge, count, item(RECORD, 0), strategy)


def _grouped(
    chain: Chain[Batch],
    key: RecordFunction,
    split: Callable[[int], Any],
    merge: Any,
    consumers: int,
    new_key: Hashable,
    strategy: Strategy,
) -> Chain[Batch]:
    if chain.placement.keys and expression_of(key.call) in chain.placement.keys:
        merged = chain.then(Unmoved(split(1))).noted("partitioned by this key already").then(merge)
        return merged.placed(new_key, scheme=chain.placement.scheme)
    if strategy == "hierarchical":
        count = chain.partitions
        layer = [range(start, min(start + _FAN_IN, count)) for start in range(0, count, _FAN_IN)]
        combined = chain.then(Unmoved(split(1))).regrouped(layer)
        moved = combined.exchanged(Combine(merge, consumers), consumers)
    else:
        moved = chain.exchanged(split(consumers), consumers)
    moved = moved.noted(_AUTO if strategy == "auto" else f"strategy {strategy}")
    return moved.then(merge).placed(new_key, scheme=HASH)


def decomposed(groups: Node, *selectors: RecordFunction) -> Node:
    """Rewrites `group_by → filter*` to move partial results, if its readers need no records."""
    filters: list[Filter] = []
    node = groups
    while isinstance(node, Transform) and isinstance(node.step, Filter):
        filters.insert(0, node.step)
        node = node.parent
    if not (isinstance(node, Compound) and isinstance(node.build, GroupBy)):
        return groups
    functions = [*(each.functions[0] for each in filters), *selectors]
    if (requests := _requests(functions)) is None:
        return groups
    node = replace(node, build=replace(node.build, requests=requests, selectors=functions))
    for step in filters:
        node = Transform(node, node.partitions, step)
    return node


def _requests(selectors: Sequence[RecordFunction]) -> list[Request] | None:
    try:
        return requests_of(translate(each.call) for each in selectors)
    except NotCompiledError:
        return None
