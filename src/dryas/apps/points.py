"""Makes files, an array or a query into checked, resident points."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

import dryas
from dryas.apps import point_files
from dryas.apps.point_columns import Choice, Columns, choose_fields
from dryas.apps.point_files import as_points, coordinate_type
from dryas.apps.point_objects import held_points, of_record
from dryas.apps.point_tables import Field, names_rows, table_as_points
from dryas.errors import InputError
from dryas.formats.csv_layout import Hints
from dryas.formats.files import find_files, is_paths
from dryas.formats.stamps import StampedPath, stamped_now
from dryas.kernels.moments import moments
from dryas.kernels.nearest import Floats

# Up to this size, points are split afresh, so that a result does not depend on their file format.
SMALL_BYTES = 32 << 20
_LARGEST_TO_REGROUP = 2 << 30
_PARTITION_WORK = 1 << 26  # about a millisecond of the kernel
_LARGEST_SPREAD = 1e300


@dataclass(frozen=True)
class Points:
    query: dryas.Query[Any]  # cached; its batches are (n, d) arrays of `dtype`
    dtype: type
    columns: Columns
    files: Sequence[StampedPath] = ()
    title_rows: int = 0
    labels: Any = None  # of the rows of a table in memory
    # `surveyed` fills these in:
    count: int = 0
    batches: int = 0
    means: Any = None  # of each coordinate
    variances: Any = None

    @property
    def dimensions(self) -> int:
        return len(self.columns.chosen_names)

    @property
    def nbytes(self) -> int:
        return self.count * self.dimensions * np.dtype(self.dtype).itemsize

    def rows_at(self, positions: NDArray[np.intp]) -> Floats:
        """In input order."""
        is_chosen = np.zeros(self.count, bool)
        is_chosen[positions] = True
        return np.array(self.where(is_chosen).to_numpy())

    def where(self, is_chosen: NDArray[np.bool_]) -> dryas.Query[Any]:
        pairs = self.query.zip(dryas.from_numpy(is_chosen))
        return pairs.map_batches(lambda both: both[0][both[1]], releases_gil=True)


def load_points(source: Any, k: int, choice: Choice, hints: Hints, *, gaps: bool = False) -> Points:
    """`k` sets the size of a partition, which should be worth a task.

    With `gaps`, a missing value is NaN, and the caller must check the points.
    """
    if is_paths(source):
        files = stamped_now(find_files(source))
        columns, dtype, loaders, title_rows = point_files.plan(
            files, choice, hints, partial(_partitions, k=k), gaps
        )
        query = dryas.from_iterable(range(len(loaders)), partitions=len(loaders)).map_batches(
            partial(_load, loaders), releases_gil=True
        )
        points = regrouped(Points(query, dtype, columns, files, title_rows), k)
    elif isinstance(source, dryas.Query):
        columns, dtype = _describe(source, choice)
        query = source.map_batches(partial(_convert, columns, dtype), releases_gil=True)
        points = regrouped(Points(query, dtype, columns), k)
    else:
        array, columns, labels = held_points(source, choice)
        parts = _partitions(len(array), max(array.shape[1], len(columns.names)), k)
        query = dryas.from_numpy(array, partitions=parts)
        points = surveyed(Points(query, array.dtype.type, columns, labels=labels))
    return points if gaps else checked(points)


def surveyed(points: Points) -> Points:
    """They become resident, and are counted and measured."""
    query = points.query.cache()
    if not (surveys := query.map_batches(_survey, releases_gil=True).collect()):
        return replace(points, query=query, count=0, batches=0, variances=np.zeros(0))
    counts, means, spreads = map(np.array, zip(*surveys, strict=True))
    with np.errstate(all="ignore"):
        shift = np.average(offsets := means - means[0], axis=0, weights=counts)
        spread = (spreads + counts[:, None] * np.square(offsets - shift)).sum(axis=0)
        count, mean = int(counts.sum()), means[0] + shift
    variances = np.maximum(spread, 0) / count
    return replace(
        points, query=query, count=count, batches=len(surveys), means=mean, variances=variances
    )


def regrouped(points: Points, k: int) -> Points:
    """As `surveyed`, and split afresh if they are few or their batches are too few."""
    points = surveyed(points)
    ideal = _partitions(points.count, points.dimensions, k)
    # One gzip file, say, has too few.
    too_few = points.nbytes <= _LARGEST_TO_REGROUP and 4 * points.batches <= ideal
    if points.count and (points.nbytes <= SMALL_BYTES or too_few):
        query = dryas.from_numpy(points.query.to_numpy(), partitions=ideal)
        points = surveyed(replace(points, query=query))
    return points


def checked(points: Points) -> Points:
    if not sum(points.variances.tolist()) * points.count < _LARGEST_SPREAD:
        where, row = describe_source(points.files), 0
        for batch in points.query.map_batches(lambda batch: [batch], releases_gil=True):
            row += len(point_files.refuse_non_finite(batch, where, row))
        raise InputError(f"{where} has values too far apart to square; scale them down")
    return points


def describe_source(files: Sequence[str]) -> str:
    if len(files) > 1:
        return f"{files[0]} with {len(files) - 1} more"
    return files[0] if files else "the input"


def _partitions(count: int, dimensions: int, k: int) -> int:
    """A power of two, to share evenly. Each has far more points than the k sums it returns."""
    rows = max(32 * k, _PARTITION_WORK // ((dimensions + 4) * (k + 8)))
    wanted = max(min(count // rows, 1024), count * dimensions >> 24, 1)
    return 1 << min(wanted.bit_length() - 1, 16)


def _describe(query: dryas.Query[Any], choice: Choice) -> tuple[Columns, type]:
    head = query.take(1)
    if not head:
        raise InputError("the query has no records; give one with a point in each")
    if isinstance(head[0], dryas.Row | dict):
        values = head[0] if isinstance(head[0], dict) else head[0]._asdict()
        fields = [_field(position, *item) for position, item in enumerate(values.items())]
        batches = query.map_batches(lambda batch: [batch[:1]], releases_gil=True)
        return choose_fields("the query", fields, choice, lambda: batches.take(1)[0]), np.float64
    first = np.atleast_1d(head[0])
    dtype = coordinate_type(first.dtype)
    if dtype is None or first.ndim != 1:
        raise InputError(f"the record {head[0]!r} is not a point; map it to a row of numbers")
    return of_record(head[0], len(first), choice), dtype


def _field(position: int, name: str, value: Any) -> Field:
    is_list = isinstance(value, list | np.ndarray) and len(value) > 0
    values = value if is_list else [value]
    is_numeric = all(each is None or isinstance(each, Real | Decimal) for each in values)
    is_whole = all(isinstance(each, Integral) for each in values)
    return Field(
        name, np.float64 if is_numeric else None, is_whole, is_list, names_rows(position, name)
    )


def _load(loaders: list[point_files.Loader], positions: Any) -> Any:
    arrays = list(loaders[positions[0]]())
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays) if arrays else []


def _convert(columns: Columns, dtype: type, batch: Any) -> Floats:
    if not isinstance(batch, np.ndarray):
        # Dicts may have their keys in any order.
        names = [columns.names[position] for position in columns.chosen]
        if columns.named and (absent := set(names) - set(batch.schema.names)):
            raise InputError(f"a record of the query lacks {min(absent)!r}; give each the same")
        try:
            chosen = names if columns.named else columns.chosen
            return table_as_points(batch, chosen, dtype, columns.lengths, "the query")
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"the query has a value that is no number ({error})") from None
    if batch[0].size != len(columns.names):
        raise InputError(f"a point has {batch[0].size} coordinates, not {len(columns.names)}")
    return as_points(batch, columns.chosen, dtype)


def _survey(points: Floats) -> list[tuple[int, Any, Any]]:
    return [(len(points), *moments(points))]
