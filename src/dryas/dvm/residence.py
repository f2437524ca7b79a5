"""Remembers which rows the workers hold, so that only changed ones are sent again."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import Any, NamedTuple

from numpy.typing import NDArray

from dryas.dvm.regions import Region
from dryas.runtime.job import Handle

_LEAST_RESIDENT = 32 << 10  # bytes; less goes with its runner, which is quicker than a job
_MOST_EXTENTS = 64  # of one region, before it is sent afresh in one piece


class Shipment:
    """Arrays that go to the workers in one job, as the partitions of its result."""

    handle: Handle  # once they have gone

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []


class Extent(NamedTuple):
    """Rows that are still as they were shipped."""

    start: int
    stop: int
    shipment: Shipment
    partition: int
    origin: int  # the row with which that partition starts

    def within(self, start: int, stop: int) -> "Extent":
        return self._replace(start=max(self.start, start), stop=min(self.stop, stop))


class Residence:
    def __init__(self) -> None:
        self._extents: dict[str, list[Extent]] = defaultdict(list)  # in order, and apart

    def pieces(self, region: Region, array: NDArray[Any], shipment: Shipment) -> list[Any]:
        """The region's rows, in extents and small arrays. What is missing joins the shipment."""
        if len(self._overlapping(region)) > _MOST_EXTENTS:
            self.forget(region)
        extents = self._extents[region.name]
        found: list[Any] = []  # extents, and a slice for each gap
        at = region.start
        for extent in [extents[i].within(at, region.stop) for i in self._overlapping(region)]:
            found += [slice(at, extent.start)] * (at < extent.start) + [extent]
            at = extent.stop
        if at < region.stop or not found:
            found.append(slice(at, region.stop))
        gaps = {i: array[each] for i, each in enumerate(found) if isinstance(each, slice)}
        if sum(rows.nbytes for rows in gaps.values()) < _LEAST_RESIDENT:
            return [gaps.get(index, each) for index, each in enumerate(found)]
        for index, rows in gaps.items():
            start, stop = found[index].start, found[index].stop
            found[index] = Extent(start, stop, shipment, len(shipment.arrays), start)
            shipment.arrays.append(rows)
            extents.insert(bisect_left(extents, start, key=lambda each: each.start), found[index])
        return found

    def forget(self, region: Region) -> None:
        extents = self._extents[region.name]
        if positions := self._overlapping(region):
            before = extents[positions[0]].within(0, region.start)
            after = extents[positions[-1]].within(region.stop, extents[positions[-1]].stop)
            rest = [each for each in (before, after) if each.start < each.stop]
            extents[positions.start : positions.stop] = rest

    def _overlapping(self, region: Region) -> range:
        extents = self._extents[region.name]
        first = bisect_right(extents, region.start, key=lambda each: each.stop)
        stop = bisect_left(extents, region.stop, key=lambda each: each.start)
        return range(first, stop if len(region) else first)
