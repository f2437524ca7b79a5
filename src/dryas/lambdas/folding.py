"""Runs a function that adds a record to a state: that of `reduce`, or an `Aggregator`'s `add`."""

from __future__ import annotations

import gc
from collections.abc import Callable, Generator, Iterable, Iterator
from itertools import chain
from typing import Any, NoReturn

import numpy as np

from dryas.columns.batches import Batch
from dryas.columns.distinct import canonical, distinct
from dryas.columns.from_python import lift
from dryas.columns.frozen import FLAT
from dryas.columns.kinds import Column, Numbers, Objects
from dryas.columns.records import Records
from dryas.compiler.ir import NotCompiledError
from dryas.lambdas.runner import Runner, Stint

_DEEPEST = 8


class Folder(Runner[NoReturn]):
    """Machine code brings the state up to date, and gives the stints that are left to Python."""

    def into_one(self, state: list[Any], batches: Iterable[Batch]) -> Iterator[Stint]:
        """`state` is a list of one."""
        return self._stints(batches, lambda column, later: self._fold(column, state, later))

    def by_key(
        self, states: dict[Any, Any], zero: Callable[[], Any], batches: Iterable[Batch]
    ) -> Iterator[Stint]:
        """The batches hold (key, record)."""

        def fold(pairs: Column, later: float) -> tuple[int, bool]:
            keys, records = _unzipped(pairs)
            try:
                groups = distinct(keys)
                own = list(map(canonical, keys.take(groups.firsts)))
                state = [[states[key] if key in states else zero() for key in own]]
            except Exception:  # Python will come to it, and blame the record
                return 0, False
            coded = Records.of_tuples(Numbers(groups.codes.astype(np.int64)), records)
            done, fell = self._fold(coded, state, later)
            reached = int(np.searchsorted(groups.firsts, done))
            states.update(zip(own[:reached], state[0], strict=False))
            return done, fell

        return self._stints(batches, fold)

    def by_code(self, states: list[Any], batch: Column) -> Iterator[Stint]:
        """The batch holds (the position of a state, record)."""

        def fold(pairs: Column, later: float) -> tuple[int, bool]:
            done, fell = self._fold(pairs, state := [states], later)
            states[:] = state[0]
            return done, fell

        return self._stints([batch], fold)

    def _stints(
        self, batches: Iterable[Batch], fold: Callable[[Column, float], tuple[int, bool]]
    ) -> Iterator[Stint]:
        def natively(column: Column, later: float) -> Generator[Stint, None, int]:
            done, fell = fold(column, later)
            if fell:
                yield Stint(self.function, column[done : done + 1])
            return done + fell

        return chain.from_iterable(self.pieces(batch, natively) for batch in batches)

    def _fold(self, column: Column, state: list[Any], later: float) -> tuple[int, bool]:
        """How many records it added, and whether the next is one for Python."""
        native = self.native
        if _has_aliases(state):
            native.refuse("its state holds one container twice")
        elif loaded := native.load([column, Objects(list(state))], later):
            try:
                outcome = native.run(loaded, 0, len(column))
            except NotCompiledError as error:
                native.refuse(str(error))
            else:
                state[:] = outcome.results
                return outcome.stop, bool(len(outcome.fallen))
        return 0, False


def _unzipped(pairs: Column) -> tuple[Column, Column]:
    if isinstance(pairs, Records):
        return pairs.field(0), pairs.field(1)
    keys, records = zip(*pairs, strict=True)
    return lift(keys), Objects(records)


def _has_aliases(level: list[Any]) -> bool:
    """Machine code would get two copies, and a change to one would not show in the other."""
    seen: set[int] = set()
    for _ in range(_DEEPEST):
        level = [each for each in level if type(each) not in FLAT and not callable(each)]
        owners = [id(_owner(each)) for each in level if not isinstance(each, tuple)]
        count = len(seen) + len(owners)
        seen.update(owners)
        if len(seen) < count:
            return True
        level = gc.get_referents(*level)
    return False


def _owner(value: Any) -> Any:
    return value.base if isinstance(value, np.ndarray) and value.base is not None else value
