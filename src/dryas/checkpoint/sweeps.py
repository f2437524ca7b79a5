"""Lets a sweep that has grown reuse what its checkpoint saved for an earlier input.

A sweep is a query that ends in operators on single records. Its points are the records that enter
those, and a point's results depend on nothing else. Each input has a folder of its own, with the
partitions that it would have without a checkpoint, and with a digest of each of its points.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, chain, count, islice, pairwise
from typing import Any, NamedTuple

from dryas.checkpoint.calls import Call
from dryas.checkpoint.folder import Checkpoint
from dryas.checkpoint.parts import Part, check_partitions, has_every_part, load_part, part_name
from dryas.checkpoint.points import ONE_RESULT, Points, points_of
from dryas.columns.batches import Batch, count_records, records
from dryas.errors import InputError
from dryas.operators import narrow
from dryas.operators.step import Context, Gil, Step
from dryas.plan.nodes import Filter, FlatMap, Map, Node, TryMap

_POINTS = "points"
_GROWN = "input-"
_ANY_RESULTS = "filter", "flat_map"


class Sweep(NamedTuple):
    head: Node
    steps: tuple[Step[Batch, Batch], ...]


class _Saved(NamedTuple):
    """Where a point's results are."""

    folder: int
    partition: int
    points: int  # in that partition
    position: int


def sweep_of(node: Node) -> Sweep | None:
    steps: list[Step[Batch, Batch]] = []
    while isinstance(node, Map | TryMap | Filter | FlatMap):
        steps.insert(0, node.step)
        node = node.parent
    return Sweep(node, tuple(steps)) if steps else None


def for_input(first: Checkpoint, digest: str) -> Checkpoint:
    """The folder of an input other than the first."""
    return first / f"{_GROWN}{digest}"


def has_grown(sweep: Sweep, first: Checkpoint, own: Checkpoint) -> bool:
    """Whether there are more points than at first, with some of those among them."""
    if _saved_points(own) is not None:
        return True
    old, new = _saved_points(first), points_of(sweep.head)
    if old is None or new is None or sum(map(len, new)) <= sum(map(len, old)):
        return False
    return not set(chain(*old)).isdisjoint(chain(*new))


def check_lengths(calls: Sequence[Call], checkpoint: Checkpoint) -> None:
    """Refuses saved partitions that cannot be a sweep's, since there are too few or too many."""
    source, names = calls[0].source, {call.name for call in calls[1:]}
    if source is None or not names.issubset(ONE_RESULT + _ANY_RESULTS):
        return
    check_partitions(checkpoint, len(source.parts))
    if source.counts is None or not names.issubset(ONE_RESULT):
        return
    for index, part in enumerate(source.parts):
        with suppress(OSError):
            if count_records(load_part(checkpoint, index).block) != source.counts(part):
                raise InputError(
                    f"the checkpoint in {checkpoint.folder} is of an input of another size; use "
                    "another folder"
                )


def pointwise(sweep: Sweep, first: Checkpoint, own: Checkpoint) -> "Pointwise | None":
    """Notes the points. None if the operators can run as they do without a checkpoint."""
    if (points := _saved_points(own)) is None and (points := points_of(sweep.head)):
        with suppress(OSError):  # then this input's results cannot serve the next
            own.save(_POINTS, points)
    if points is None or has_every_part(own):
        return None
    names = [name for name in first.folder.listing() if name.startswith(_GROWN)]
    others = [each for each in (first, *map(first.__truediv__, names)) if each != own]
    saved: dict[tuple[bytes, int], _Saved] = {}
    for folder, other in enumerate(others):
        parts, theirs = set(other.folder.listing()), _saved_points(other) or []
        for partition, keys in enumerate(_numbered(theirs)):
            if part_name(partition) in parts:
                saved |= {k: _Saved(folder, partition, len(keys), at) for at, k in enumerate(keys)}
    is_single = tuple(not isinstance(step, narrow.Filter | narrow.FlatMap) for step in sweep.steps)
    work = Pointwise(sweep.steps, is_single)
    if not saved:
        return None if all(is_single) else work
    return replace(work, others=others, saved=[list(map(saved.get, k)) for k in _numbered(points)])


@dataclass(frozen=True)
class Pointwise:
    """Runs the operators on the points that are not saved, and counts each point's results."""

    steps: tuple[Step[Batch, Batch], ...]
    is_single: tuple[bool, ...]  # for each step, whether it gives one result for a record
    others: Sequence[Checkpoint] = ()
    saved: Sequence[Sequence[_Saved | None]] = ()  # by partition and point

    @property
    def label(self) -> str:
        return " → ".join(step.label for step in self.steps)

    @property
    def gil(self) -> Gil:
        is_held = any(step.gil in (Gil.HELD, Gil.AT_FIRST) for step in self.steps)
        return Gil.HELD if is_held else Gil.RELEASED

    def part(self, batches: Iterator[Batch], context: Context) -> Part:
        if not self.saved:
            results = self._computed(records(batches), context)
        else:
            found = self._loaded(self.saved[context.partition])
            new = iter(self._computed(_missing(records(batches), found), context))
            results = [next(new) if each is None else each for each in found]
        counts = None if all(self.is_single) else list(map(len, results))
        return Part([list(chain.from_iterable(results))], counts)

    def _loaded(self, places: Sequence[_Saved | None]) -> list[list[Any] | None]:
        parts: dict[tuple[int, int], list[list[Any]]] = {}
        for folder, partition, points in {place[:3] for place in places if place}:
            with suppress(OSError):  # then its points are computed
                block, counts = load_part(self.others[folder], partition)
                values = list(records(block))
                if counts is None and all(self.is_single):
                    counts = [1] * len(values)
                if counts is not None and len(counts) == points:
                    parts[folder, partition] = _cut(values, counts)
        return [
            parts[place[:2]][place.position] if place and place[:2] in parts else None
            for place in places
        ]

    def _computed(self, points: Iterator[Any], context: Context) -> list[list[Any]]:
        """Each point's results."""
        batches: Iterator[Batch] = iter([points])
        tallies: list[list[int]] = []
        for step, is_single in zip(self.steps, self.is_single, strict=True):
            if is_single:
                batches = iter(step.apply(batches, context))
            else:
                tallies.append([])
                batches = iter([_tallied(step, records(batches), context, tallies[-1])])
        results = [[value] for value in records(batches)]
        for counts in reversed(tallies):
            results = [list(chain.from_iterable(each)) for each in _cut(results, counts)]
        return results


def _missing(points: Iterator[Any], found: list[list[Any] | None]) -> Iterator[Any]:
    met = 0
    for met, point in enumerate(islice(points, len(found) + 1), 1):
        if met <= len(found) and found[met - 1] is None:
            yield point
    if met != len(found):
        raise InputError("a checkpoint's input changed after its query was built; build it again")


def _tallied(
    step: Step[Batch, Batch], values: Iterator[Any], context: Context, tally: list[int]
) -> Iterator[Any]:
    for value in values:
        tally.append(0)
        for result in records(step.apply(iter([[value]]), context)):
            tally[-1] += 1
            yield result


def _cut(values: list[Any], counts: list[int]) -> list[list[Any]]:
    return [values[start:stop] for start, stop in pairwise(accumulate(counts, initial=0))]


def _numbered(points: Points) -> Iterator[list[tuple[bytes, int]]]:
    """Equal points may be replicates, so the nth has only the results of an earlier nth."""
    repeats: dict[bytes, Iterator[int]] = defaultdict(count)
    return ([(digest, next(repeats[digest])) for digest in digests] for digests in points)


def _saved_points(checkpoint: Checkpoint) -> Points | None:
    with suppress(OSError):
        return checkpoint.load(_POINTS)  # type: ignore[no-any-return]
    return None
