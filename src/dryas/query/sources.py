"""Where queries start. A file's content is loaded inside the tasks, not here."""

import builtins
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dryas.errors import InputError
from dryas.formats import npy, text
from dryas.formats.files import Paths, find_files
from dryas.operators.batches import read_only
from dryas.operators.row import Row
from dryas.operators.step import Gil
from dryas.plan.nodes import Source
from dryas.query.query import Query
from dryas.query.splitting import check_partitions, split_evenly

T = TypeVar("T")


def from_iterable(items: Iterable[T], *, partitions: int | None = None) -> Query[T]:
    """The items, which are read now. A short list gets a partition for each item.

    >>> dryas.from_iterable("abc").map(str.upper).collect()
    ['A', 'B', 'C']
    """
    values = items if isinstance(items, builtins.range | list | tuple) else list(items)
    parts = [values[span] for span in split_evenly(len(values), partitions)]
    return Query(Source("from_iterable", parts))


def from_partitions(parts: Iterable[Iterable[T]], *, partitions: int | None = None) -> Query[T]:
    """A partition for each iterable; `partitions` splits their records afresh."""
    lists = [list(part) for part in parts] or [[]]
    if partitions is not None and partitions != len(lists):
        return from_iterable((item for part in lists for item in part), partitions=partitions)
    check_partitions(len(lists))
    return Query(Source("from_partitions", lists))


def range(
    start_or_stop: int, stop: int | None = None, step: int = 1, /, *, partitions: int | None = None
) -> Query[int]:
    """The integers of Python's `range`, made inside the tasks."""
    start, stop = (0, start_or_stop) if stop is None else (start_or_stop, stop)
    numbers = builtins.range(start, stop, step)
    parts = [numbers[span] for span in split_evenly(len(numbers), partitions)]
    return Query(Source("range", parts))


def from_numpy(array: Any, *, partitions: int | None = None) -> Query[Any]:
    """The rows of an array, uncopied and read-only. Arrays of equal length split alike."""
    rows = read_only(np.asanyarray(array) if np.ma.isMaskedArray(array) else np.asarray(array))
    if rows.ndim == 0:
        raise InputError(f"from_numpy needs an array with rows, not the single value {array!r}")
    return Query(Source("from_numpy", [rows[span] for span in split_evenly(len(rows), partitions)]))


def read_npy(paths: Paths, *, partitions: int | None = None) -> Query[Any]:
    """The rows of `.npy` files. One file splits as `from_numpy` would split its array."""
    files = find_files(paths)
    lengths = [npy.read_header(path).shape[0] for path in files]
    spans = split_evenly(sum(lengths), partitions)
    return Query(Source("read_npy", npy.split(files, lengths, spans), npy.read_slices))


def read_text(
    paths: Paths, *, encoding: str = "utf-8", partitions: int | None = None
) -> Query[str]:
    """The lines of files, folders or globs, gzipped or not, without line ends or a BOM."""
    parts = text.split(find_files(paths), encoding, _checked(partitions))
    return Query(Source("read_text", parts, partial(text.read_lines, encoding=encoding), Gil.HELD))


def read_csv(
    paths: Paths,
    *,
    header: bool = True,
    names: Sequence[str] | None = None,
    delimiter: str | None = None,
    comment: str | None = None,
    types: Mapping[str, type] | None = None,
    nulls: Sequence[str] | None = None,
    encoding: str = "utf-8",
    partitions: int | None = None,
) -> Query[Row]:
    """The rows of delimited text. The delimiter, the decimal mark and any title are found.

    A column is `int`, `float`, `bool` or `str`, judged from the start of the data unless `types`
    says. An empty cell is null, and so are NA, N/A, null and \\N among numbers; `nulls` replaces
    that list. Lines that start with `comment` are skipped.
    """
    from dryas.formats import csv_table
    from dryas.formats.csv_layout import Hints

    hints = Hints(header, names, delimiter, comment, encoding)
    parts, read = csv_table.plan(find_files(paths), hints, types or {}, nulls, _checked(partitions))
    return Query(Source("read_csv", parts, read))


def read_parquet(paths: Paths, *, partitions: int | None = None) -> Query[Row]:
    """The rows of Parquet files, which must have the same columns."""
    from dryas.formats import parquet

    parts, read = parquet.plan(find_files(paths), _checked(partitions))
    return Query(Source("read_parquet", parts, read))


def read_fasta(paths: Paths, *, partitions: int | None = None) -> Query[Row]:
    """The records of FASTA or FASTQ files, as rows of `id`, `description` and `sequence`.

    A sequence is in upper case, without gaps, stops or spaces.
    """
    from dryas.formats import fasta

    parts = fasta.split(find_files(paths), _checked(partitions))
    return Query(Source("read_fasta", parts, fasta.read_batches, Gil.HELD))


def _checked(partitions: int | None) -> int | None:
    return None if partitions is None else check_partitions(partitions)
