"""Makes files, an array or a query into checked, resident points."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

import dryas
from dryas.apps import point_files
from dryas.apps.point_files import Columns, as_points, choose_columns, coordinate_type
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

    @property
    def dimensions(self) -> int:
        return len(self.columns.chosen)


def load_points(source: Any, k: int, wanted: Sequence[str] | None, hints: Hints) -> Points:
    """`k` sets the size of a partition, which should be worth a task."""
    files: Sequence[str] = ()
    title_rows = 0
    if is_paths(source):
        files = stamped_now(find_files(source))
        columns, dtype, loaders, title_rows = point_files.plan(
            files, wanted, hints, partial(_partitions, k=k)
        )
        query = dryas.from_iterable(range(len(loaders)), partitions=len(loaders)).map_batches(
            partial(_load, loaders), releases_gil=True
        )
    else:
        query = source if isinstance(source, dryas.Query) else _from_array(source, k)
        columns, dtype = _describe(source, query, wanted)
        query = query.map_batches(partial(_convert, columns, dtype), releases_gil=True)

    query = query.cache()
    surveys = _survey(query)
    count, dimensions = sum(survey[0] for survey in surveys), len(columns.chosen)
    size, ideal = count * dimensions * np.dtype(dtype).itemsize, _partitions(count, dimensions, k)
    too_few = size <= _LARGEST_TO_REGROUP and 4 * len(surveys) <= ideal  # one gzip file, say
    if count and (files or isinstance(source, dryas.Query)) and (size <= _SMALL_BYTES or too_few):
        query = dryas.from_numpy(query.to_numpy(), partitions=ideal).cache()
        surveys = _survey(query)
    variance = _variance(query, surveys, describe_source(files)) if count else 0.0
    return Points(query, count, dtype, variance, columns, files, title_rows)


def describe_source(files: Sequence[str]) -> str:
    if len(files) > 1:
        return f"{files[0]} with {len(files) - 1} more"
    return files[0] if files else "the input"


def _partitions(count: int, dimensions: int, k: int) -> int:
    """A power of two, to share evenly. Each has far more points than the k sums it returns."""
    rows = max(32 * k, _PARTITION_WORK // ((dimensions + 4) * (k + 8)))
    wanted = max(min(count // rows, 1024), count * dimensions >> 24, 1)
    return 1 << min(wanted.bit_length() - 1, 16)


def _from_array(source: Any, k: int) -> dryas.Query[Any]:
    try:
        array = np.asarray(source)
    except ValueError:
        raise InputError("the points' rows differ in length; give each the same") from None
    if np.ma.is_masked(source):
        array = source.astype(float).filled(np.nan)
    if array.ndim not in (1, 2) or not array.size or coordinate_type(array.dtype) is None:
        raise InputError(
            f"the points are {array.dtype} of shape {array.shape}; give numbers, a row a point"
        )
    return dryas.from_numpy(array, partitions=_partitions(len(array), array[0].size, k))


def _describe(
    source: Any, query: dryas.Query[Any], wanted: Sequence[str] | None
) -> tuple[Columns, type]:
    head = query.take(1)
    if not head:
        raise InputError("the query has no records; give one with a point in each")
    if isinstance(head[0], dryas.Row | dict):
        fields = head[0] if isinstance(head[0], dict) else head[0]._asdict()
        numeric = [v is None or isinstance(v, Real | Decimal) for v in fields.values()]
        return choose_columns("the query", list(fields), numeric, wanted), np.float64
    first = np.atleast_1d(head[0])
    dtype = coordinate_type(first.dtype)
    if dtype is None or first.ndim != 1:
        raise InputError(f"the record {head[0]!r} is not a point; map it to a row of numbers")
    names = [str(name) for name in getattr(source, "columns", ())] or None  # a data frame's
    return choose_columns("the input", names, [True] * len(first), wanted), dtype


def _load(loaders: list[point_files.Loader], positions: Any) -> Any:
    arrays = list(loaders[positions[0]]())
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays) if arrays else []


def _convert(columns: Columns, dtype: type, batch: Any) -> Floats:
    if not isinstance(batch, np.ndarray):
        return point_files.table_as_points(batch, columns.chosen, dtype)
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
