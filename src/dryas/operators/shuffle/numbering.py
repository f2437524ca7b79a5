"""Takes the pairs of a join by exchange back to where one side's records came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dryas.columns.batches import Keyed
from dryas.columns.kinds import Numbers
from dryas.columns.records import Records
from dryas.operators.shuffle.hash import rows_by_index
from dryas.operators.shuffle.partitioners import Split
from dryas.operators.step import Context, Sink, Step


@dataclass(frozen=True)
class Numbered(Step[Keyed, Keyed]):
    """Puts (its position, the record) in each record's place."""

    starts: Sequence[int]
    label = "number"

    def apply(self, batches: Iterator[Keyed], context: Context) -> Iterable[Keyed]:
        start = self.starts[context.partition]
        for keyed in batches:
            positions = Numbers(np.arange(start, start := start + len(keyed)))
            numbered = Records.of_tuples(positions, keyed.field(1))
            yield Keyed(Records.of_tuples(keyed.field(0), numbered))


@dataclass(frozen=True)
class SplitByNumber(Sink[Any, Split[Keyed]]):
    """Each pair goes to its numbered side's partition, with that number as its key."""

    starts: Sequence[int]
    side: int
    label = "split by number"

    def drain(self, batches: Iterator[Records]) -> Split[Keyed]:
        shares: Split[Keyed] = {}
        for pairs in filter(len, batches):
            sides: list[Any] = pairs.fields
            positions, sides[self.side] = sides[self.side].fields
            keyed = Records.of_tuples(positions, Records.of_tuples(*sides))
            homes = np.searchsorted(self.starts, positions.array, "right") - 1
            for home, rows in rows_by_index(homes).items():
                shares.setdefault(home, []).append(Keyed(keyed.take(rows)))
        return shares
