"""Grouping that moves the records. Those in columns stay so, and Python's go through a dict."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, starmap
from typing import Any

import numpy as np

from dryas.columns.batches import Batch, Keyed, to_array
from dryas.columns.concat import concatenate
from dryas.columns.distinct import canonical, distinct, may_hold_nan
from dryas.columns.kinds import Built, Column, Lists, Numbers, Objects, Rows, offsets_of
from dryas.columns.records import Records
from dryas.columns.sort_order import stable_argsort
from dryas.errors import TaskError
from dryas.lambdas.mapping import Computed
from dryas.lambdas.runner import Stint
from dryas.operators.aggregate.group import Group
from dryas.operators.shuffle.hash import stable_hashes
from dryas.operators.shuffle.partitioners import SHARE_ROWS, blame, gathered
from dryas.operators.shuffle.shares import Share, SplitShares, by_hash_range
from dryas.operators.step import Context, Step
from dryas.system.sizeof import weigh
from dryas.system.spool import Spool

_RECORDS_A_SHARE = 1 << 20
_AS_OBJECTS = 4  # how many times its memory a column is taken to need, once Python has its values


@dataclass(frozen=True)
class Members:
    """Keys, each with one record; or if `are_listed`, with a list of some of its records."""

    keys: Column
    records: Column
    are_listed: bool

    @property
    def nbytes(self) -> int:
        if not self.are_listed:
            return _AS_OBJECTS * (self.keys.nbytes + self.records.nbytes)
        return self.record_count * weigh(next(iter(self.records))[0], 2) + 150 * len(self.keys)

    @property
    def record_count(self) -> int:
        return sum(map(len, self.records)) if self.are_listed else len(self.keys)

    def take(self, rows: Rows) -> "Members":
        return Members(self.keys.take(rows), self.records.take(rows), self.are_listed)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        """Each key, with a sequence of records."""
        return zip(self.keys, self.records if self.are_listed else zip(self.records), strict=True)


class SplitGroups(SplitShares[Members]):
    def shares(self, batches: Iterator[Batch]) -> Iterator[Share[Members]]:
        runs = self.functions[0].runs(batches)
        for are_computed, alike in groupby(runs, lambda run: isinstance(run, Computed)):
            yield from (self._in_columns if are_computed else self._in_lists)(alike)

    def _in_lists(self, runs: Iterator[Any]) -> Iterator[Share[Members]]:
        return chain.from_iterable(map(self._listed, runs))

    def _in_columns(self, runs: Iterator[Any]) -> Iterator[Share[Members]]:
        hashed = filter(len, starmap(self._hashed, runs))
        for each in gathered(hashed, SHARE_ROWS * self._consumers):
            hashes, keys, records = each.fields
            yield Share(to_array(hashes).view(np.uint64), Members(keys, records, are_listed=False))

    def _hashed(self, records: Column, keys: Column) -> Keyed:
        try:
            if isinstance(keys, Objects):
                distinct(keys)  # for its error
            hashes = stable_hashes(keys)
        except TypeError:
            blame(hash, self.label, keys, records)
            raise
        return Keyed(Records.of_tuples(Numbers(hashes.view(np.int64)), keys, records))

    def _listed(self, stints: Iterator[Stint]) -> Iterator[Share[Members]]:
        groups: dict[Any, list[Any]] = {}
        room = _RECORDS_A_SHARE
        for key_of, records in stints:
            for record in records:
                try:
                    if (group := groups.get(key := key_of(record))) is None:
                        group = groups.setdefault(canonical(key), [])
                except Exception as error:
                    raise TaskError(error, self.label, record) from None
                group.append(record)
                if not (room := room - 1):
                    yield _share_of(groups)
                    groups, room = {}, _RECORDS_A_SHARE
        if groups:
            yield _share_of(groups)


def _share_of(groups: dict[Any, list[Any]]) -> Share[Members]:
    keys = Objects(list(groups))
    return Share(stable_hashes(keys), Members(keys, Objects(list(groups.values())), True))


@dataclass
class _Spilled:
    """The records of a group that is too large for memory."""

    spool: Spool
    key: Any
    count: int = 0

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[Any]:
        entries = (entry for share in self.spool for entry in share.rows)
        return chain.from_iterable(own for key, own in entries if canonical(key) in {self.key})

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)


class MergeGroups(Step[Share[Members], Batch]):
    label = "merge groups"

    def apply(self, batches: Iterator[Share[Members]], context: Context) -> Iterable[Batch]:
        for shares in by_hash_range(batches, context.memory):
            if isinstance(shares, Spool):
                yield _of_one_hash(shares)
            else:
                yield Built(Group, _group, _merged(shares))


def _group(pair: tuple[Any, list[Any]]) -> Group[Any, Any]:
    return Group(*pair)


def _merged(shares: list[Share[Members]]) -> Records:
    """Each key with the list of its records, in the order of the hashes."""
    keys = concatenate([share.rows.keys for share in shares])
    codes, firsts = distinct(keys)
    order = stable_argsort(np.concatenate([share.hashes for share in shares]).take(firsts))
    places = np.empty(len(order), np.intp)
    places[order] = np.arange(len(order))
    codes = places.take(codes)
    lists: Column
    if any(share.rows.are_listed for share in shares):
        lists = Objects(made := [list[Any]() for _ in order])
        sent = (s.rows.records if s.rows.are_listed else zip(s.rows.records) for s in shares)
        for code, members in zip(codes.tolist(), chain.from_iterable(sent), strict=True):
            made[code] += members
    else:
        records = concatenate([share.rows.records for share in shares])
        ordered = records.take(stable_argsort(codes.view(np.uint64)))
        lists = Lists(offsets_of(np.bincount(codes)), ordered)
    own = keys.take(firsts.take(order))
    return Records.of_tuples(
        Objects(list(map(canonical, own))) if may_hold_nan(own) else own, lists
    )


def _of_one_hash(shares: Spool) -> list[Group[Any, Any]]:
    groups: dict[Any, _Spilled] = {}
    for share in shares:
        for key, members in share.rows:
            key = canonical(key)
            groups.setdefault(key, _Spilled(shares, key)).count += len(members)
    return [Group(key, members) for key, members in groups.items()]
