"""Ends the history behind a long row of caches, which would otherwise grow with every round.

That history is what another session computes the cache from. The records themselves replace it: a
copy in the driver if they are few, and otherwise the partitions where the engine has them.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from dryas.columns.batches import Batch, Block
from dryas.errors import EngineError, TaskError
from dryas.operators.sinks import Materialize
from dryas.operators.step import Sink
from dryas.plan.nodes import Cache, Resident, Restored, Scan
from dryas.sessions.session import Session
from dryas.system.memory import default_limit, for_held_data
from dryas.system.sizeof import weigh
from dryas.system.spool import Spool

if TYPE_CHECKING:
    from dryas.plan.execute import Executor

LONGEST_HISTORY = 32  # caches in a row
LARGEST_COPY = 16 << 20  # bytes, from a cluster


def cut_history(executor: Executor, cache: Cache, held: Resident) -> bool:
    """Whether it took a copy."""
    session = executor.session
    is_far = session.engine.capabilities.spans_machines
    nbytes = sum(executor.values(held, _Weigh()))
    is_copied = nbytes <= (LARGEST_COPY if is_far else for_held_data(session.settings.memory))
    blocks: Sequence[Block] = (
        list(executor.values(held, Materialize()))
        if is_copied
        else _LeftInPlace(executor, held, nbytes)
    )
    scan = Scan("a loop's state", blocks, read=iter, nbytes=nbytes)
    cache.parent, cache.generation = Restored(scan, None, {}, sizes=held.arrangement.sizes), 0
    if not is_copied:  # this session goes on reading what it holds
        cache.parent = Cache(cache.parent, held.ticket, held.table, arrangement=held.arrangement)
    return is_copied


class _Weigh(Sink[Batch, int]):
    label = "weigh"

    def drain(self, batches: Iterator[Batch]) -> int:
        return sum(map(weigh, batches))


class _LeftInPlace(Sequence[Block]):
    """They come to the driver only if another session reads them, or if they outlive their own."""

    def __init__(self, executor: Executor, held: Resident, nbytes: int) -> None:
        self._session: Session = executor.session
        self._executor_for, self._process = type(executor), os.getpid()
        self._ticket, self._arrangement, self._nbytes = held.ticket, held.arrangement, nbytes
        self._spool: Spool | None = None
        self._session.leavers.add(self)

    def leave(self) -> None:
        """Any failure is for whoever reads them later, as most never will."""
        if self._nbytes <= default_limit():
            with suppress(Exception, TaskError):
                self._fetched()

    def __len__(self) -> int:
        return self._arrangement.partitions

    def __iter__(self) -> Iterator[Block]:
        return iter(self._fetched())

    def __getitem__(self, position: Any) -> Any:
        return self._fetched()[position]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def _fetched(self) -> Spool:
        if self._spool is None:
            handle = self._session.resident.get(self._ticket)
            if handle is None or self._process != os.getpid():
                raise EngineError(
                    f"this query comes of a long loop, whose state of {self._nbytes / 1e6:,.0f} MB "
                    f"stayed with its {self._session.name} engine; use the query inside that "
                    "engine's block, or write it to files there"
                )
            held = Resident(handle, self._ticket, self._arrangement, None, None)
            self._spool = Spool(self._executor_for(self._session).blocks(held, lazy=True))
        return self._spool
