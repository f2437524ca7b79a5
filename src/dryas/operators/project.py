"""Leaves behind the columns that nothing after it reads."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter, itemgetter

from dryas.columns.batches import Batch, SizedBatch, column_of, is_arrow, sized
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Column, Repeated
from dryas.columns.records import Records, Shape
from dryas.columns.row import Row
from dryas.operators.step import Context, Step


class Project(Step[Batch, Batch]):
    """It gives records of this shape, in which a field that is not `kept` is None."""

    any_split = keeps_placement = True

    def __init__(self, shape: Shape, kept: Sequence[str]) -> None:
        self.label = f"columns {list(kept)}"
        self._shape, self._kept = shape, kept

    def example_after(self, example: Column) -> Column:
        return self._projected(example) if isinstance(example, Records) else example

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        return map(self._projected, sized(batches))

    def _projected(self, batch: SizedBatch) -> Column:
        rows = column_of(batch) if is_arrow(batch) else batch
        if isinstance(rows, Records):
            fields = dict(zip(rows.shape.names, rows.stored, strict=True))
        else:
            getter = itemgetter if self._shape.cls is Row else attrgetter
            fields = {name: lift_if_many(list(map(getter(name), rows))) for name in self._kept}
        absent = Repeated(None, len(rows))
        stored = [fields[name] if name in self._kept else absent for name in self._shape.names]
        return Records(self._shape, stored, len(rows))
