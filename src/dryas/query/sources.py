"""Where queries start. A file's content is loaded inside the tasks, not here."""

import builtins
import sys
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, overload

import numpy as np

from dryas.columns.batches import count_records, read_only
from dryas.columns.from_python import lift
from dryas.columns.kinds import Column, Numbers, NumPyRows, Specimens
from dryas.columns.row import Row
from dryas.errors import InputError
from dryas.formats.files import Listing, Paths
from dryas.formats.folder_columns import Folders
from dryas.operators.narrow import Parse
from dryas.operators.step import Gil
from dryas.plan.graph import expected_partitions
from dryas.plan.nodes import Map, Resplit, Scan
from dryas.query import file_sources
from dryas.query.file_sources import FileInput, Plan
from dryas.query.partition_counts import check_partitions, split_coarsely, split_evenly
from dryas.query.query import Query

if TYPE_CHECKING:
    from typing_extensions import TypeVar as WithDefault

    from dryas.store.store import Store

    # A reader's records are of its `schema`, or without one, of these types.
    R = WithDefault("R", default=Row)
    D = WithDefault("D", default=Any)
else:
    R, D = TypeVar("R"), TypeVar("D")

T = TypeVar("T")

_SPECIMENS = 16
_MOST_SLICES = 1 << 13  # of columns, in all of a wide table's partitions


def from_iterable(items: Iterable[T], *, partitions: int | None = None) -> Query[T]:
    """The items, which are read now. A short list gets a partition for each item.

    >>> dryas.from_iterable("abc").map(str.upper).collect()
    ['A', 'B', 'C']
    """
    if isinstance(items, builtins.range):
        return _sliced("from_iterable", items, partitions, lift(items[:0]))
    values = items if isinstance(items, list | tuple) else list(items)
    parts = [values[span] for span in split_evenly(len(values), partitions)]
    return Query(Scan("from_iterable", parts, example=Specimens(values[:_SPECIMENS]), counts=len))


def from_partitions(parts: Iterable[Iterable[T]], *, partitions: int | None = None) -> Query[T]:
    """A partition for each iterable; `partitions` splits their records afresh."""
    lists = [list(part) for part in parts] or [[]]
    if partitions is not None and partitions != len(lists):
        return from_iterable((item for part in lists for item in part), partitions=partitions)
    check_partitions(len(lists))
    return Query(
        Scan("from_partitions", lists, example=Specimens(lists[0][:_SPECIMENS]), counts=len)
    )


def range(
    start_or_stop: int, stop: int | None = None, step: int = 1, /, *, partitions: int | None = None
) -> Query[int]:
    """The integers of Python's `range`, made inside the tasks."""
    start, stop = (0, start_or_stop) if stop is None else (start_or_stop, stop)
    numbers = builtins.range(start, stop, step)
    return _sliced("range", numbers, partitions, Numbers(np.arange(0)))


def from_numpy(array: Any, *, partitions: int | None = None) -> Query[Any]:
    """The rows of an array, uncopied and read-only. Arrays of equal length split alike."""
    rows: Any = read_only(np.asanyarray(array) if np.ma.isMaskedArray(array) else np.asarray(array))
    if rows.ndim == 0:
        raise InputError(f"from_numpy needs an array with rows, not the single value {array!r}")
    is_plain = type(rows) is np.ndarray and rows.dtype != object
    example = NumPyRows(rows[:0].copy()) if is_plain else Specimens(rows[:_SPECIMENS])
    return _sliced("from_numpy", rows, partitions, example, rows[:1].size)


def from_arrow(table: Any, *, partitions: int | None = None) -> Query[Row]:
    """The rows of a table of Arrow, pandas or Polars, or of anything that gives an Arrow stream.

    >>> import pyarrow
    >>> dryas.from_arrow(pyarrow.table({"x": [1, None]})).collect()
    [Row(x=1), Row(x=None)]
    """
    from dryas.formats import arrow_memory

    rows = arrow_memory.as_table(table)
    reader = arrow_memory.MemoryReader(schema=rows.schema)

    def parts(spans: list[slice]) -> list[Any]:
        return [rows[span].to_batches() for span in spans]

    spans = split_evenly(len(rows), partitions)
    if partitions is None and len(spans) * rows.num_columns > _MOST_SLICES:
        spans = split_evenly(len(rows), max(len(rows) >> 20, _MOST_SLICES // rows.num_columns, 1))
    coarse = None if partitions else lambda: parts(split_coarsely(len(rows)))
    scan = Scan("from_arrow", parts(spans), reader, Gil.UNAFFECTED, reader.example, coarse)
    return Query(replace(scan, counts=count_records, nbytes=rows.nbytes))


def read_npy(paths: Paths, *, partitions: int | None = None) -> Query[Any]:
    """The rows of `.npy` files. Up to 16 GB, one splits as `from_numpy` would split its array."""
    return _of_files(paths, partitions, file_sources.plan_npy)


def read_files(paths: Paths, *, partitions: int | None = None) -> Query[Row]:
    """A row for each file: its absolute `path`, and as `data` its bytes as they are stored."""
    return _of_files(paths, partitions, file_sources.plan_files, as_data=False)


@overload
def read_text(
    paths: Paths,
    *,
    with_path: Literal[False] = False,
    encoding: str = ...,
    partitions: int | None = ...,
) -> Query[str]: ...
@overload
def read_text(
    paths: Paths, *, with_path: bool, encoding: str = ..., partitions: int | None = ...
) -> Query[Any]: ...
def read_text(
    paths: Paths, *, with_path: bool = False, encoding: str = "utf-8", partitions: int | None = None
) -> Query[Any]:
    """The lines of files, without line ends or a BOM; `with_path`, as (absolute path, line)."""
    plan = file_sources.plan_text_with_paths if with_path else file_sources.plan_text
    return _of_files(paths, partitions, partial(plan, encoding), encoding)


def read_json(
    paths: Paths, *, lines: bool = False, encoding: str = "utf-8", partitions: int | None = None
) -> Query[Any]:
    """What `json.loads` gives for each line, each item of a file's one array, or each document.

    With `lines`, a file whose only line is an array gives that array, and not its items.
    """
    import json

    from dryas.formats.json_values import JsonFiles

    reader = JsonFiles(encoding, lines)
    texts = _of_files(paths, partitions, partial(file_sources.plan_json, reader), encoding, lines)
    # As a map, the parsing compiles into one loop with the functions that follow it.
    parse = Parse("map", json.loads, partial(reader.blame, Listing(paths)))
    return Query(Map(texts._input(), parse))


def read_csv(
    paths: Paths,
    *,
    header: bool = True,
    names: Sequence[str] | None = None,
    delimiter: str | None = None,
    quote: str | None = '"',
    escape: str | None = None,
    comment: str | None = None,
    skip: int | None = None,
    keep_blank_rows: bool | None = None,
    types: Mapping[str, type] | None = None,
    nulls: Sequence[str] | None = None,
    schema: type[R] | None = None,
    folder_columns: bool = False,
    encoding: str = "utf-8",
    partitions: int | None = None,
) -> Query[R]:
    """The rows of delimited text. The delimiter, the decimal mark and any title are found.

    A column is `int`, `float`, `bool` or `str`, judged from the start of the data unless `types`
    says, which also takes `date` and `datetime`. An empty cell is null, and so are NA, N/A, null
    and \\N among numbers; `nulls` replaces that list. Lines that start with `comment` are skipped.
    With `quote=None` quotes are plain text, and `escape` makes the one after it so. `skip` is the
    number of lines above the table. A row without any value is skipped, with a warning unless
    `keep_blank_rows` says. `schema` is a dataclass or a NamedTuple, whose instances the records
    then are. With `folder_columns`, a folder such as `year=2024` adds a column after the file's.
    """
    from dryas.formats.csv_layout import Hints

    nulls = [nulls] if isinstance(nulls, str) else nulls
    # Copies, since they are read again if the files change.
    names, nulls, declared = copy(names), copy(nulls), dict(types or {})
    hints = Hints(header, names, delimiter, comment, encoding, quote, escape, skip, keep_blank_rows)

    def plan_for(types: Mapping[str, type], schema: type | None) -> Plan:
        return partial(file_sources.plan_csv, hints, types, nulls, schema)

    plan = plan_for(declared, schema)
    if folder_columns:
        folders = Folders(Listing(paths).base)
        plan = partial(file_sources.plan_csv_in_folders, plan_for, declared, schema, folders)
    options: list[Any] = [schema, header, names, delimiter, comment, types, nulls, encoding]
    if (quote, escape, skip) != ('"', None, None) or keep_blank_rows:  # or else checkpoints apply
        options += quote, escape, skip, keep_blank_rows
    return _of_files(paths, partitions, plan, *options)


def read_jsonl(
    paths: Paths,
    *,
    schema: type[R] | None = None,
    encoding: str = "utf-8",
    partitions: int | None = None,
) -> Query[R]:
    """A row for the JSON object on each line. A key that an object lacks is null."""
    plan = partial(file_sources.plan_jsonl, schema, encoding)
    return _of_files(paths, partitions, plan, schema, encoding)


def read_parquet(
    paths: Paths,
    *,
    schema: type[R] | None = None,
    folder_columns: bool = False,
    partitions: int | None = None,
) -> Query[R]:
    """The rows of Parquet files, which may differ in the columns that a query does not use.

    With `folder_columns`, a folder such as `year=2024` adds a column after the file's own.
    """
    folders = Folders(Listing(paths).base) if folder_columns else None
    return _of_files(paths, partitions, partial(file_sources.plan_parquet, schema, folders), schema)


def read_fasta(paths: Paths, *, quality: bool = False, partitions: int | None = None) -> Query[Row]:
    """The records of FASTA or FASTQ files, as rows of `id`, `description` and `sequence`.

    A sequence is in upper case, without gaps, stops or spaces. `quality` adds a column of that
    name, with FASTQ's character for each letter; it is None in FASTA.
    """
    plan = partial(file_sources.plan_fasta, bool(quality))
    return _of_files(paths, partitions, plan, *(["quality"] if quality else []))


def read_dataset(
    store: "Store",
    name: str,
    *,
    schema: type[D] | None = None,
    allow_pickle: bool = False,
    partitions: int | None = None,
) -> Query[D]:
    """The records that `write_dataset` stored, partitioned as they were unless `partitions` says.

    A dataclass or a named tuple comes back as a `Row`, unless it is the `schema`.
    """
    from dryas.plan import datasets

    node = datasets.scan(store, name, schema, allow_pickle)
    if partitions is None or check_partitions(partitions) == expected_partitions(node):
        return Query(node)
    return Query(Resplit(node, partitions))


def _of_files(
    paths: Paths, partitions: int | None, plan: Plan, *options: Any, as_data: bool = True
) -> Query[Any]:
    count = None if partitions is None else check_partitions(partitions)
    return Query(FileInput(Listing(paths, as_data=as_data), count, plan, *options).current())


def _sliced(
    label: str, rows: Any, partitions: int | None, example: Column, width: int = 1
) -> Query[Any]:
    if isinstance(rows, builtins.range) and rows[sys.maxsize :]:
        raise InputError(f"{rows} is past the limit of {sys.maxsize:,} records; shorten it")
    parts = [rows[span] for span in split_evenly(len(rows), partitions)]
    coarse = None if partitions else lambda: [rows[s] for s in split_coarsely(len(rows), width)]
    nbytes = 8 * len(rows) if isinstance(rows, builtins.range) else rows.nbytes
    return Query(Scan(label, parts, example=example, coarse=coarse, counts=len, nbytes=nbytes))
