"""`Space`: the shared arrays, and the loop that starts runners and commits what they wrote."""

from bisect import bisect_left, insort
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dryas.dvm.regions import Region
from dryas.dvm.residence import Residence
from dryas.dvm.runner import Commit, Order, Spawner
from dryas.dvm.waves import run_wave
from dryas.errors import CaptureError, InputError, TaskError, warn
from dryas.plan.execute import Executor, OwnErrors
from dryas.sessions.choice import current_session
from dryas.sessions.session import Session


@dataclass(frozen=True)
class Abort:
    """A runner whose writes were discarded.

    Attributes:
        runner: The name and place of its function.
        arguments: The arguments that it was spawned with.
        cause: "conflict" if an earlier commit wrote its rows, or "asked" if it called `abort`.
        region: In a conflict, the rows that the earlier commit had written.
    """

    runner: str
    arguments: tuple[Any, ...]
    cause: Literal["conflict", "asked"]
    region: Region | None = None


@dataclass
class Outcome:
    """What happened in a call of `Space.run`.

    Attributes:
        commits: How many runners committed their writes.
        retries: How many attempts were repeated after a conflict.
        waves: How many times the waiting runners were started together.
        aborts: The runners that did not commit.
    """

    commits: int = 0
    retries: int = 0
    waves: int = 0
    aborts: list[Abort] = field(default_factory=list)


class Space(Spawner):
    """Named NumPy arrays, which runners on any engine read and write.

    Runners go in waves: all that are waiting start on one snapshot, and commit in the order in
    which they were spawned. So a program gives the same bits everywhere, conflicts and all.
    """

    def __init__(self) -> None:
        super().__init__()
        self._arrays: dict[str, NDArray[Any]] = {}
        self._watchers: dict[int, Order] = {}
        self._watchers_made = 0
        self._residences: WeakKeyDictionary[Session, Residence] = WeakKeyDictionary()

    def array(self, name: str, values: ArrayLike) -> Region:
        """Share a copy of these values, and return the region of all their rows."""
        array = np.array(values)
        if name in self._arrays:
            raise InputError(f"the space has an array {name!r} already; choose another name")
        if array.ndim == 0 or array.dtype.hasobject:
            raise InputError(
                f"{name!r} must be an array with rows, of numbers or text, such as [0]"
            )
        self._arrays[name] = array
        return Region(name, 0, len(array))

    def __getitem__(self, region: Region | str) -> Any:
        """Return a copy of what has been committed to a region, or to the array of this name."""
        if isinstance(region, str):
            return self._arrays[region].copy()
        return self._arrays[self._checked(region).name][region._index()].copy()

    def __reduce__(self) -> Any:
        raise CaptureError("a runner cannot use the space itself; use its first argument")

    def run(self) -> Outcome:
        """Run until no runner is left. An exception ends the run, but earlier commits stand."""
        session, outcome = current_session(), Outcome()
        orders, self._orders = self._orders, []
        wave = self._admit(orders)
        while wave:
            # It comes back only after a whole wave, since a failure may leave it untrue.
            residence = self._residences.pop(session, None) or Residence()
            commits: list[Commit | None] = []
            failure = None
            results = run_wave(Executor(session), wave, self._arrays, residence)
            with OwnErrors(), closing(results):
                try:
                    commits.extend(results)
                    self._residences[session] = residence
                except TaskError as error:
                    failure = error
                wave = self._settle(wave, commits, outcome)
                if failure is not None:
                    raise failure
        if conflicts := [each for each in outcome.aborts if each.cause == "conflict"]:
            warn(
                f"write conflicts aborted {len(conflicts)} of the runners, first "
                f"{conflicts[0].runner} on {conflicts[0].region}; give retries=, or see `aborts`"
            )
        return outcome

    def _settle(
        self, wave: list[Order], commits: list[Commit | None], outcome: Outcome
    ) -> list[Order]:
        """Returns the next wave."""
        outcome.waves += 1
        written: list[tuple[str, int, int]] = []  # in order, and apart
        following: list[Order] = []
        queued: set[int] = set()  # the watchers among them
        for order, commit in zip(wave, commits, strict=False):
            clash = next((each for each in order.writes if _is_taken(written, each)), None)
            if commit is None:
                outcome.aborts.append(Abort(order.label, order.arguments, "asked"))
                continue
            if clash is not None and not order.retries:
                outcome.aborts.append(Abort(order.label, order.arguments, "conflict", clash))
                continue
            if clash is not None:
                outcome.retries += 1
                if not order.watcher or order.watcher not in queued:
                    following.append(order._replace(retries=order.retries - 1))
                    queued.add(order.watcher)
                continue
            outcome.commits += 1
            for region, rows in zip(order.writes, commit.rows, strict=True):
                self._arrays[region.name][region._index()] = rows
                for residence in self._residences.values():
                    residence.forget(region)
                if len(region):
                    insort(written, (region.name, region.start, region.stop))
            if commit.unwatches:
                del self._watchers[order.watcher]
            for number, each in self._watchers.items():
                assert each.trigger is not None
                if number not in queued and any(map(each.trigger._overlaps, order.writes)):
                    following.append(each)
                    queued.add(number)
            following += self._admit(commit.children)
        return [each for each in following if each.watcher in self._watchers or not each.watcher]

    def _admit(self, orders: list[Order]) -> list[Order]:
        for order in orders:
            for region in (*order.reads, *order.writes):
                self._checked(region)
            if order.trigger is not None:
                self._watchers_made += 1
                self._watchers[self._watchers_made] = order._replace(watcher=self._watchers_made)
        return [order for order in orders if order.trigger is None]

    def _checked(self, region: Region) -> Region:
        if region.name not in self._arrays or region.stop > len(self._arrays[region.name]):
            raise InputError(f"{region} is not in this space; make it with this space's `array`")
        return region


def _is_taken(written: list[tuple[str, int, int]], region: Region) -> bool:
    before = bisect_left(written, (region.name, region.stop))
    return before > 0 and Region(*written[before - 1])._overlaps(region)
