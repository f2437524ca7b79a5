"""`Runner`: one call of a function on a snapshot, whose writes count only if it commits."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from dryas.dvm.regions import Region
from dryas.errors import InputError
from dryas.lambdas.capture import capture, describe

Regions: TypeAlias = Region | Iterable[Region]


class Order(NamedTuple):
    """A runner that is yet to start; or with a `trigger`, a watcher."""

    function: Callable[..., object]
    arguments: tuple[Any, ...]
    reads: list[Region]
    writes: list[Region]  # no two of which overlap
    retries: int
    releases_gil: bool
    trigger: Region | None = None
    watcher: int = 0  # its number, from 1, once the space has admitted it

    @property
    def label(self) -> str:
        return describe(self.function)


class Spawner:
    def __init__(self) -> None:
        self._orders: list[Order] = []

    def spawn(
        self,
        function: Callable[..., object],
        *arguments: Any,
        reads: Regions = (),
        writes: Regions = (),
        retries: int = 0,
        releases_gil: bool = False,
    ) -> None:
        """Queue a runner, which will call `function(runner, *arguments)`.

        Args:
            function: The runner's work.
            *arguments: Further arguments for the function, which are copied now.
            reads: A region, or several, that the runner may read.
            writes: A region, or several, that it may read and write.
            retries: How many more attempts it gets after a write conflict, each on a new snapshot.
            releases_gil: Says that the function releases the GIL, so it may run on a thread.
        """
        regions = _listed(reads), _merged(_listed(writes))
        self._queue(Order(function, arguments, *regions, retries, releases_gil))

    def watch(
        self,
        region: Region,
        function: Callable[..., object],
        *arguments: Any,
        reads: Regions = (),
        writes: Regions = (),
        retries: int = 0,
        releases_gil: bool = False,
    ) -> None:
        """Spawn a runner on each commit to `region`, unless this watcher has one waiting.

        The runner may read `region`. The other arguments are as for `spawn`.
        """
        regions = [*_listed([region]), *_listed(reads)], _merged(_listed(writes))
        self._queue(Order(function, arguments, *regions, retries, releases_gil, region))

    def _queue(self, order: Order) -> None:
        if not isinstance(order.retries, int) or order.retries < 0:
            raise InputError(f"retries must be a whole number, 0 or more, not {order.retries!r}")
        function, arguments = capture(order.function), copy.deepcopy(order.arguments)
        self._orders.append(order._replace(function=function, arguments=arguments))


@dataclass
class Commit:
    rows: list[NDArray[Any]]  # for each region that the runner writes
    children: list[Order]
    unwatches: bool = False


class AbortedError(BaseException):
    """Not an `Exception`, so that the runner's own handlers let it pass."""


class Runner(Spawner):
    """What a runner's function gets first, and through which it reaches the shared arrays.

    `runner[region]` is an array, which can be changed only inside the declared writes. What the
    runner spawns or watches starts once it has committed.
    """

    def __init__(self, order: Order, snapshot: list[NDArray[Any]]) -> None:
        super().__init__()
        self._order_given, count = order, len(order.reads)
        self._read = list(zip(order.reads, snapshot[:count], strict=True))
        self._commit = Commit([rows.copy() for rows in snapshot[count:]], self._orders)
        self._written = list(zip(order.writes, self._commit.rows, strict=True))

    def __getitem__(self, region: Region) -> Any:
        for declared, rows in self._written:
            if declared._holds(_listed([region])[0]):
                return rows[region._index(declared.start)]
        for declared, rows in self._read:
            if declared._holds(_listed([region])[0]):
                return self._with_own_writes(region, rows, declared)
        raise InputError(f"{self._order_given.label} did not declare {region}; add it to reads=")

    def __setitem__(self, region: Region, values: Any) -> None:
        for declared, rows in self._written:
            if declared._holds(_listed([region])[0]):
                rows[region._index(declared.start)] = values
                return
        raise InputError(f"{self._order_given.label} may not change {region}; add it to writes=")

    def abort(self) -> None:
        """End now, and discard this runner's writes and children."""
        raise AbortedError

    def unwatch(self) -> None:
        """Remove the watcher that spawned this runner, if the runner commits."""
        if self._order_given.trigger is None:
            raise InputError(f"{self._order_given.label} is not a watcher, so it cannot unwatch")
        self._commit.unwatches = True

    def _with_own_writes(self, region: Region, rows: NDArray[Any], declared: Region) -> Any:
        if own := [pair for pair in self._written if pair[0]._overlaps(region)]:
            rows = rows.copy()
            for written, values in own:
                start, stop = max(written.start, region.start), min(written.stop, region.stop)
                both = Region(region.name, start, stop)
                rows[both._index(declared.start)] = values[both._index(written.start)]
        rows = rows.view()
        rows.flags.writeable = False
        return rows[region._index(declared.start)]


def _listed(regions: Regions) -> list[Region]:
    listed = [regions] if isinstance(regions, Region) else list(regions)
    for each in listed:
        if not isinstance(each, Region):
            raise TypeError(f"expected a region, such as space.array(...)[2:5], not {each!r}")
    return listed


def _merged(regions: list[Region]) -> list[Region]:
    merged: list[Region] = []
    for name, start, stop in sorted((each.name, each.start, each.stop) for each in regions):
        if merged and merged[-1].name == name and start <= merged[-1].stop:
            start, stop = merged[-1].start, max(stop, merged.pop().stop)
        merged.append(Region(name, start, stop))
    return merged
