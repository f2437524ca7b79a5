"""Chooses how to join: where both sides lie, by broadcasting a small one, or by an exchange."""

import datetime as dt
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Number
from typing import Any, Literal, TypeAlias

import numpy as np

from dryas.columns.batches import Batch, Keyed, records
from dryas.columns.kinds import Column, Lists
from dryas.errors import warn
from dryas.lambdas.expressions import RECORD, expression_of, item, substituted
from dryas.operators.function import RecordFunction, WithKeys
from dryas.operators.join import BroadcastJoin, BuildIndex, Pairing, PartitionedJoin
from dryas.operators.shuffle.partitioners import SplitKeyed
from dryas.operators.sinks import Deliver
from dryas.operators.step import Gil
from dryas.plan.chain import Chain
from dryas.plan.nodes import HASH, Placement
from dryas.plan.partitionings import ASSUMED
from dryas.plan.planner import Planner, held
from dryas.plan.surveying import survey
from dryas.runtime.job import Broadcast

How: TypeAlias = Literal["inner", "left", "right", "outer"]

SMALL_BYTES = 32 << 20  # a side that is broadcast, or a block that is indexed at once
_FAMILIES = (Number, np.bool_, str, bytes, dt.datetime, dt.date)


@dataclass(frozen=True)
class _Side:
    chain: Chain[Batch]
    key: RecordFunction
    is_kept: bool  # even without a match
    position: int  # in a pair

    @property
    def keyed(self) -> Chain[Keyed]:
        return self.chain.then(WithKeys(self.key))

    @property
    def layout(self) -> tuple[str, int] | None:
        """The rule by which its key gives a record's partition, if one is known."""
        keys, scheme = self.chain.placement
        if keys and scheme != ASSUMED and expression_of(self.key.call) in keys:
            return scheme, self.chain.partitions
        return None


@dataclass(frozen=True)
class Join:
    key: RecordFunction
    other_key: RecordFunction
    how: How
    as_lists: bool = False

    def __call__(self, planner: Planner, chain: Chain[Batch], other: Chain[Batch]) -> Chain[Batch]:
        left = _Side(chain, self.key, self.how in ("left", "outer"), 0)
        right = _Side(held(planner, other), self.other_key, self.how in ("right", "outer"), 1)
        found = survey(planner, right.chain)
        if not _is_quick_to_start(left.chain):
            left = replace(left, chain=held(planner, left.chain))
        _warn_if_hopeless(
            _keys(left, _first_records(planner, left.chain)), _keys(right, found.sample)
        )

        if left.layout and left.layout == right.layout:
            return self._partitioned(left, right, found.record_bytes, left.layout, "in place")
        if found.nbytes <= SMALL_BYTES and not right.is_kept:
            return self._broadcast(left, right)
        left = replace(left, chain=held(planner, left.chain))
        own = survey(planner, left.chain)
        swaps = own.nbytes < found.nbytes and not self.as_lists
        if swaps and own.nbytes <= SMALL_BYTES and not left.is_kept:
            return self._broadcast(right, left)
        streamed, indexed, smaller = (right, left, own) if swaps else (left, right, found)
        fewest = min(max(chain.partitions, other.partitions), 8)
        hashed = [
            side.layout for side in (streamed, indexed) if side.layout and side.layout[0] == HASH
        ]
        layout = hashed[0] if hashed else (HASH, max(own.partitions, found.partitions, fewest))
        return self._partitioned(streamed, indexed, smaller.record_bytes, layout, "by exchange")

    def _broadcast(self, streamed: _Side, indexed: _Side) -> Chain[Batch]:
        pairing = self._pairing(streamed, indexed)
        label = (
            f"join, with a broadcast of a side under {SMALL_BYTES >> 20} MB, or else by exchange"
        )
        step = BroadcastJoin(label, pairing, _example(pairing, streamed, indexed))
        joined = streamed.keyed.then(step, Broadcast(indexed.keyed.gathered(BuildIndex())))
        keys, scheme = streamed.chain.placement
        own = item(RECORD, streamed.position)
        return joined.placed(*(substituted(key, own) for key in keys), scheme=scheme)

    def _partitioned(
        self, streamed: _Side, indexed: _Side, record_bytes: int, layout: tuple[str, int], how: str
    ) -> Chain[Batch]:
        def moved(side: _Side) -> Chain[Keyed]:
            if side.layout == layout:
                return side.keyed
            return side.keyed.exchanged(SplitKeyed(layout[1]), layout[1])

        pairing = self._pairing(streamed, indexed)
        block_rows = 2**62 if self.as_lists else SMALL_BYTES // record_bytes + 1
        step = PartitionedJoin(
            f"join, {how}", pairing, _example(pairing, streamed, indexed), block_rows
        )
        joined = moved(indexed).then(step, moved(streamed).edge())
        keys = [
            substituted(expression_of(side.key.call), item(RECORD, side.position))
            for side, other in ((streamed, indexed), (indexed, streamed))
            if not other.is_kept and not (self.as_lists and side.position)
        ]
        return joined._replace(placement=Placement(frozenset(keys), layout[0]))

    def _pairing(self, streamed: _Side, indexed: _Side) -> Pairing:
        return Pairing(streamed.is_kept, indexed.is_kept, indexed.position == 0, self.as_lists)


def _example(pairing: Pairing, streamed: _Side, indexed: _Side) -> Column:
    matches = indexed.chain.example
    return pairing.pairs(
        streamed.chain.example,
        Lists(np.zeros(1, np.int64), matches) if pairing.as_lists else matches,
    )


def _is_quick_to_start(chain: Chain[Batch]) -> bool:
    """Whether its first records can be computed twice at little cost, and with no side effect."""
    is_direct = len(chain.edges) == 1 and (chain.source is not None or chain.ticket is not None)
    return is_direct and all(step.gil in (Gil.COMPILED, Gil.UNAFFECTED) for step, _ in chain.steps)


def _first_records(planner: Planner, chain: Chain[Batch]) -> list[Any]:
    with closing(planner.run(chain.end(Deliver(16)), lazy=True)) as values:
        return [record for block, _ in islice(values, 2) for record in records(block)]


def _keys(side: _Side, sample: list[Any]) -> list[Any]:
    keys = []
    for record in sample[:16]:
        with suppress(Exception):  # a task will raise it, or one that comes before it
            keys.append(side.key.call(record))
    return [key for key in keys if key is not None]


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
