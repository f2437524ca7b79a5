"""Chooses how to join: where both sides lie, by broadcasting a small one, or by an exchange."""

import datetime as dt
from dataclasses import replace
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from dryas.columns.batches import Batch, Keyed
from dryas.columns.kinds import Column, Lists
from dryas.errors import warn
from dryas.lambdas.expressions import RECORD, expression_of, item, substituted
from dryas.operators import join as joins
from dryas.operators.function import RecordFunction, WithKeys
from dryas.operators.join import BroadcastJoin, BuildIndex, Pairing, PartitionedJoin
from dryas.operators.narrow import Filter
from dryas.operators.sampling import Glance, Glances, Measure
from dryas.operators.shuffle.partitioners import SplitKeyed
from dryas.operators.sort import Sort
from dryas.operators.step import Gil
from dryas.plan.nodes import Join
from dryas.plan.physical import statistics
from dryas.plan.physical.chain import Chain
from dryas.plan.physical.requests import Lowering, held
from dryas.plan.physical.shuffle import ASSUMED
from dryas.plan.physical.statistics import Size, sample_of, sizes_of
from dryas.plan.placements import HASH
from dryas.runtime.job import Broadcast

SMALL_BYTES = 32 << 20  # a side that is broadcast, or a block that is indexed at once
_MOST_WAYS = 1024
_NARROW_ROW = 24  # bytes
_FAMILIES = (Number, np.bool_, str, bytes, dt.datetime, dt.date)


class _Sizes(NamedTuple):
    """Of a side. What decides the join's order must not depend on which columns were pruned."""

    moved: Size
    narrowest: Size  # as if each row of a table had only a few columns
    widest: Size  # as if it had them all

    @property
    def partitions(self) -> int:
        """Whole rows get the fewest that will do, since only a few columns may be moving."""
        enough = self.widest.nbytes // (SMALL_BYTES * 3 // 4) + 1
        return min(self.widest.partitions, max(self.narrowest.partitions, enough))


class _Side(NamedTuple):
    chain: Chain[Batch]
    key: RecordFunction
    is_kept: bool  # even without a match
    position: int  # in a pair
    prefilter: Filter | None

    @property
    def keyed(self) -> Chain[Keyed]:
        chain = self.chain.then(self.prefilter) if self.prefilter else self.chain
        return chain.then(WithKeys(self.key))

    @property
    def rule(self) -> tuple[str, int] | None:
        """The scheme and the count by which its key gives a record's partition, if it has those."""
        keys, scheme = self.chain.placement
        if keys and scheme != ASSUMED and expression_of(self.key.call) in keys:
            return scheme, self.chain.partitions
        return None


def join(node: Join, chain: Chain[Batch], other: Chain[Batch]) -> Lowering[Chain[Batch]]:
    if any(each.placement.keys and each.placement.scheme != HASH for each in (chain, other)):
        node = replace(node, keeps_order=True)  # groups that are made in place would show it
    left = _Side(chain, node.key, node.how in ("left", "outer"), 0, node.prefilters[0])
    other = yield from held(other)
    right = _Side(other, node.other_key, node.how in ("right", "outer"), 1, node.prefilters[1])
    found, glances = yield from _sizes(node, right)
    if not _is_quick_to_start(left.chain):
        left = left._replace(chain=(yield from held(left.chain)))
    first = yield from statistics.first_glances(left.chain, Glances(left.key.call))
    _warn_if_hopeless(_keys(first), _keys(glances))

    if left.rule and left.rule == right.rule:
        return _partitioned(node, left, right, found.widest, left.rule, "in place")
    is_small = found.narrowest.nbytes <= SMALL_BYTES and not right.is_kept
    seems_smaller = bool(chain.tables) and other.partitions < chain.partitions
    if is_small and (seems_smaller or found.widest.nbytes <= SMALL_BYTES):
        return (yield from _in_streamed_order(node, left, right, found.moved))
    left = left._replace(chain=(yield from held(left.chain)))
    own, _ = yield from _sizes(node, left)
    swaps = own.narrowest.nbytes < found.narrowest.nbytes and not node.as_lists
    if swaps and own.narrowest.nbytes <= SMALL_BYTES and not left.is_kept:
        return (yield from _in_streamed_order(node, right, left, own.moved))
    if is_small:
        return (yield from _in_streamed_order(node, left, right, found.moved))
    streamed, indexed, smaller = (right, left, own) if swaps else (left, right, found)
    fewest = min(max(chain.partitions, other.partitions), 8)
    count = max(own.partitions, found.partitions, fewest)
    hashed = [side.rule for side in (streamed, indexed) if side.rule and side.rule[0] == HASH]
    rule = hashed[0] if hashed else (HASH, count)
    return _partitioned(node, streamed, indexed, smaller.widest, rule, "by exchange")


def _sizes(node: Join, side: _Side) -> Lowering[tuple[_Sizes, list[Glance]]]:
    measures = [Measure()]
    if node.keeps_order and not node.is_pinned and (shapes := list(side.chain.tables)):
        whole = yield from statistics.bytes_of_a_row(side.chain)
        measures += Measure(shapes, min(whole, _NARROW_ROW)), Measure(shapes, whole)
    sample = yield from sample_of(side.chain, Glances(side.key.call, measures))
    moved, *others = sizes_of(sample, len(measures))
    return _Sizes(moved, *others or (moved, moved)), sample.glances


def _in_streamed_order(
    node: Join, streamed: _Side, indexed: _Side, size: Size
) -> Lowering[Chain[Batch]]:
    """Both ways give the same partitions, so the memory limit may choose between them."""
    pairing = _pairing(node, streamed, indexed)
    example = _example(pairing, streamed, indexed)
    if size.nbytes <= max(SMALL_BYTES, min(streamed.chain.memory // 2, 16 * SMALL_BYTES)):
        step = BroadcastJoin("join, by a broadcast if a side is small", pairing)
        index = Broadcast(indexed.keyed.gathered(BuildIndex()))
        joined = streamed.keyed.then(step, index, example=example)
    else:
        streamed = streamed._replace(chain=(yield from held(streamed.chain)))
        starts, count = (yield from statistics.starts_of(streamed.chain)), size.partitions
        numbered = streamed.keyed.then(joins.Numbered(starts)).exchanged(SplitKeyed(count), count)
        in_blocks = PartitionedJoin("join, by exchange", pairing, _block_rows(node, size))
        pairs = indexed.keyed.exchanged(SplitKeyed(count), count).then(in_blocks, numbered.edge())
        back = pairs.exchanged(joins.SplitByNumber(starts, streamed.position), len(starts) - 1)
        joined = back.then(Sort(reverse=False), example=example)._replace(cuts=streamed.chain.cuts)
    keys, scheme = streamed.chain.placement
    own = item(RECORD, streamed.position)
    joined = joined.placed(*(substituted(key, own) for key in keys), scheme=scheme)
    return joined if node.is_pinned else joined.cut("in the order of", streamed.position)


def _partitioned(
    node: Join, streamed: _Side, indexed: _Side, size: Size, rule: tuple[str, int], how: str
) -> Chain[Batch]:
    """`size` is the indexed side's."""

    def moved(side: _Side) -> Chain[Keyed]:
        if side.rule == rule:
            return side.keyed
        return side.keyed.exchanged(SplitKeyed(rule[1]), rule[1])

    pairing = _pairing(node, streamed, indexed)
    block_rows = _block_rows(node, size)
    example = _example(pairing, streamed, indexed)
    # Each block costs a pass over the other side. A third more ways leaves each with one.
    blocks = size.records // (rule[1] * block_rows) if rule[0] == HASH and not node.is_pinned else 0
    ways = min((blocks + 1) * 4 // 3, _MOST_WAYS) if blocks > 1 else 1
    step = PartitionedJoin(f"join, {how}", pairing, block_rows, ways)
    if size.records > block_rows:  # fewer records would be cut into other blocks
        indexed = indexed._replace(prefilter=None)
    joined = moved(indexed).then(step, moved(streamed).edge(), example=example)
    keys = [
        substituted(expression_of(side.key.call), item(RECORD, side.position))
        for side, other in ((streamed, indexed), (indexed, streamed))
        if not other.is_kept and not (node.as_lists and side.position)
    ]
    joined = joined.placed(*keys, scheme=rule[0])
    choice = rule, indexed.position, size.records, block_rows, *[ways] * (ways > 1)
    return joined if node.is_pinned else joined.cut(*choice)


def _block_rows(node: Join, indexed: Size) -> int:
    return 2**62 if node.as_lists else SMALL_BYTES // indexed.record_bytes + 1


def _pairing(node: Join, streamed: _Side, indexed: _Side) -> Pairing:
    return Pairing(streamed.is_kept, indexed.is_kept, indexed.position == 0, node.as_lists)


def _example(pairing: Pairing, streamed: _Side, indexed: _Side) -> Column:
    matches = indexed.chain.example
    return pairing.pairs(
        streamed.chain.example,
        Lists(np.zeros(1, np.int64), matches) if pairing.as_lists else matches,
    )


def _is_quick_to_start(chain: Chain[Batch]) -> bool:
    """Whether its first records can be computed twice at little cost, and with no side effect."""
    is_direct = len(chain.edges) == 1 and (chain.scan is not None or chain.ticket is not None)
    return is_direct and all(step.gil in (Gil.COMPILED, Gil.UNAFFECTED) for step, _ in chain.steps)


def _keys(glances: list[Glance]) -> list[Any]:
    return [key for glance in glances[:16] for key in glance.key if key is not None]


def _warn_if_hopeless(keys: list[Any], other_keys: list[Any]) -> None:
    if keys and other_keys and not any(_may_match(a, b) for a in keys for b in other_keys):
        warn(
            f"join keys such as {keys[0]!r} can never equal keys such as {other_keys[0]!r}; "
            "convert one side's key to the other's type"
        )


def _may_match(a: Any, b: Any) -> bool:
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(_may_match, a, b))
    families = [
        next((f for f in (*_FAMILIES, tuple) if isinstance(key, f)), None) for key in (a, b)
    ]
    return None in families or families[0] is families[1] or set(families) == {Number, np.bool_}
