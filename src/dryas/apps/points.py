"""Makes files, an array or a query into checked, resident points."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np

import dryas
from dryas.apps import point_files
from dryas.apps.point_files import (
    Columns,
    as_points,
    choose_fields,
    coordinate_type,
)
from dryas.apps.point_objects import held_points, of_record
from dryas.apps.point_tables import Field, names_rows, table_as_points
from dryas.errors import InputError
from dryas.formats.csv_layout import Hints
from dryas.formats.files import find_files, is_paths
from dryas.formats.stamps import stamped_now
from dryas.kernels.moments import moments
from dryas.kernels.nearest import Floats

# Up to this size, points are split afresh, so that a result does not depend on their file format.
_SMALL_BYTES = 32 << 20
_LARGEST_TO_REGROUP = 2 << 30
_PARTITION_WORK = 1 << 26  # about a millisecond of the kernel
_LARGEST_SPREAD = 1e300


@dataclass(frozen=True)
class Points:
    query: dryas.Query[Any]  # cached; its batches are (n, d) arrays of `dtype`
    count: int
    dtype: type
    variance: float  # the mean of the coordinates' variances
    columns: Columns
    files: Sequence[str] = ()
    title_rows: int = 0
    labels: Any = None  # of the rows of a table in memory

    @property
    def dimensions(self) -> int:
        return len(self.columns.chosen_names)


def load_points(source: Any, k: int, wanted: Sequence[str] | None, hints: Hints) -> Points:
    """`k` sets the size of a partition, which should be worth a task."""
    files: Sequence[str] = ()
    title_rows, labels = 0, None
    if is_paths(source):
        files = stamped_now(find_files(source))
        columns, dtype, loaders, title_rows = point_files.plan(
            files, wanted, hints, partial(_partitions, k=k)
        )
        query = dryas.from_iterable(range(len(loaders)), partitions=len(loaders)).map_batches(
            partial(_load, loaders), releases_gil=True
        )
    elif isinstance(source, dryas.Query):
        columns, dtype = _describe(source, wanted)
        query = source.map_batches(partial(_convert, columns, dtype), releases_gil=True)
    else:
        array, columns, labels = held_points(source, wanted)
        dtype, parts = (
            array.dtype.type,
            _partitions(len(array), max(array.shape[1], len(columns.names)), k),
        )
        query = dryas.from_numpy(array, partitions=parts)

    query = query.cache()
    surveys = _survey(query)
    count, dimensions = sum(survey[0] for survey in surveys), len(columns.chosen_names)
    size, ideal = count * dimensions * np.dtype(dtype).itemsize, _partitions(count, dimensions, k)
    too_few = size <= _LARGEST_TO_REGROUP and 4 * len(surveys) <= ideal  # one gzip file, say
    if count and (files or isinstance(source, dryas.Query)) and (size <= _SMALL_BYTES or too_few):
        query = dryas.from_numpy(query.to_numpy(), partitions=ideal).cache()
        surveys = _survey(query)
    variance = _variance(query, surveys, describe_source(files)) if count else 0.0
    return Points(query, count, dtype, variance, columns, files, title_rows, labels)


def describe_source(files: Sequence[str]) -> str:
    if len(files) > 1:
        return f"{files[0]} with {len(files) - 1} more"
    return files[0] if files else "the input"


def _partitions(count: int, dimensions: int, k: int) -> int:
    """A power of two, to share evenly. Each has far more points than the k sums it returns."""
    rows = max(32 * k, _PARTITION_WORK // ((dimensions + 4) * (k + 8)))
    wanted = max(min(count // rows, 1024), count * dimensions >> 24, 1)
    return 1 << min(wanted.bit_length() - 1, 16)


def _describe(query: dryas.Query[Any], wanted: Sequence[str] | None) -> tuple[Columns, type]:
    head = query.take(1)
    if not head:
        raise InputError("the query has no records; give one with a point in each")
    if isinstance(head[0], dryas.Row | dict):
        values = head[0] if isinstance(head[0], dict) else head[0]._asdict()
        fields = [_field(position, *item) for position, item in enumerate(values.items())]
        batches = query.map_batches(lambda batch: [batch[:1]], releases_gil=True)
        return choose_fields("the query", fields, wanted, lambda: batches.take(1)[0]), np.float64
    first = np.atleast_1d(head[0])
    dtype = coordinate_type(first.dtype)
    if dtype is None or first.ndim != 1:
        raise InputError(f"the record {head[0]!r} is not a point; map it to a row of numbers")
    return of_record(head[0], len(first), wanted), dtype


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


def _survey(query: dryas.Query[Any]) -> list[tuple[int, Any, float]]:
    return query.map_batches(_survey_batch, releases_gil=True).collect()


def _survey_batch(points: Floats) -> list[tuple[int, Any, float]]:
    return [(len(points), *moments(points))]


def _variance(query: dryas.Query[Any], surveys: list[tuple[int, Any, float]], where: str) -> float:
    counts, means, spreads = map(np.array, zip(*surveys, strict=True))
    with np.errstate(all="ignore"):
        offsets = means - means[0]
        offsets -= np.average(offsets, axis=0, weights=counts)
        spread = spreads.sum() + (counts * np.square(offsets).sum(axis=1)).sum()
    if not spread < _LARGEST_SPREAD:
        row = 0
        for batch in query.map_batches(lambda points: [points], releases_gil=True):
            row += len(point_files.refuse_non_finite(batch, where, row))
        raise InputError(f"{where} has values too far apart to square; scale them down")
    return max(0.0, float(spread) / counts.sum() / means.shape[1])
