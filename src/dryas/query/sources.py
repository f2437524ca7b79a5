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
from dryas.query.file_input import FileInput, Plan
from dryas.query.partition_counts import check_partitions, split_coarsely, split_evenly
from dryas.query.query import Query
from dryas.system.imported import is_masked_array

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
    """Make a query of the items, which are read now. A short list gets a partition for each.

    >>> dryas.from_iterable("abc").map(str.upper).collect()
    ['A', 'B', 'C']
    """
    if isinstance(items, builtins.range):
        return _sliced("from_iterable", items, partitions, lift(items[:0]))
    values = items if isinstance(items, list | tuple) else list(items)
    parts = [values[span] for span in split_evenly(len(values), partitions)]
    return Query(Scan("from_iterable", parts, example=Specimens(values[:_SPECIMENS]), counts=len))


def from_partitions(parts: Iterable[Iterable[T]], *, partitions: int | None = None) -> Query[T]:
    """Make a query with a partition for each iterable, unless `partitions` splits them afresh."""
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
    """Make a query of the integers of Python's `range`, which are made inside the tasks."""
    start, stop = (0, start_or_stop) if stop is None else (start_or_stop, stop)
    numbers = builtins.range(start, stop, step)
    return _sliced("range", numbers, partitions, Numbers(np.arange(0)))


def from_numpy(array: Any, *, partitions: int | None = None) -> Query[Any]:
    """Make a query of an array's rows, read-only and not copied. Equal lengths split alike."""
    rows: Any = read_only(np.asanyarray(array) if is_masked_array(array) else np.asarray(array))
    if rows.ndim == 0:
        raise InputError(f"from_numpy needs an array with rows, not the single value {array!r}")
    is_plain = type(rows) is np.ndarray and rows.dtype != object
    example = NumPyRows(rows[:0].copy()) if is_plain else Specimens(rows[:_SPECIMENS])
    return _sliced("from_numpy", rows, partitions, example, rows[:1].size)


def from_arrow(table: Any, *, partitions: int | None = None) -> Query[Row]:
    """Make a query of the rows of an Arrow, pandas or Polars table, or of any Arrow stream.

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
    """Read the rows of `.npy` files. Up to 16 GB, a file splits as `from_numpy` would split it."""
    return _of_files(paths, partitions, file_sources.plan_npy)


def read_files(paths: Paths, *, partitions: int | None = None) -> Query[Row]:
    """Read whole files. Each is a `Row` with its absolute `path`, and its bytes as `data`.

    The bytes are as they are stored, so a compressed file is not decompressed.
    """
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
    """Read the lines of text files, without their line ends or a byte order mark.

    If `with_path` is true, a record is `(path, line)`, with the absolute path of the line's file.
    """
    plan = file_sources.plan_text_with_paths if with_path else file_sources.plan_text
    return _of_files(paths, partitions, partial(plan, encoding), encoding)


def read_json(
    paths: Paths, *, lines: bool = False, encoding: str = "utf-8", partitions: int | None = None
) -> Query[Any]:
    """Read JSON as plain values, as `json.loads` gives them.

    A record is the value on each line, each item of a file's one array, or each whole document.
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
    """Read delimited text, as a `Row` for each row.

    dryas finds the delimiter, the decimal mark, any title above the table, and the columns' types
    from the start of the data. The keywords are for where it cannot, or finds them wrongly.

    Args:
        paths: A file, a folder, a glob or a URL, or a list of those.
        header: Whether the table's first row holds the names of the columns.
        names: Names for the columns, in place of the header's.
        delimiter: The character between columns.
        quote: The character around a value that holds delimiters. With None, quotes are plain text.
        escape: A character that makes the one after it plain text.
        comment: Lines that start with this are skipped.
        skip: The number of lines above the table.
        keep_blank_rows: Whether a row without any value is kept. By default it is skipped, with a
            warning if it could be a row of missing values.
        types: The type of some columns, by name: `int`, `float`, `bool`, `str`, `date` or
            `datetime`.
        nulls: The spellings of a missing value, which is read as None. By default those are an
            empty cell and, among numbers, `NA`, `N/A`, `#N/A`, `null` and `\\N`.
        schema: A dataclass or a NamedTuple. The records are then its instances.
        folder_columns: Let a folder such as `year=2024` add a column after the file's own.
        encoding: The encoding of the files.
        partitions: The number of partitions. By default it follows from the data.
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
    """Read JSON Lines as a table, with a `Row` for the object on each line.

    A key that an object lacks is None. `schema` is as for `read_csv`. For values that are not all
    alike, use `read_json`.
    """
    plan = partial(file_sources.plan_jsonl, schema, encoding)
    return _of_files(paths, partitions, plan, schema, encoding)


def read_parquet(
    paths: Paths,
    *,
    schema: type[R] | None = None,
    folder_columns: bool = False,
    partitions: int | None = None,
) -> Query[R]:
    """Read Parquet files, as a `Row` for each row.

    The files may differ in the columns that the query does not use. `schema` and `folder_columns`
    are as for `read_csv`.
    """
    folders = Folders(Listing(paths).base) if folder_columns else None
    return _of_files(paths, partitions, partial(file_sources.plan_parquet, schema, folders), schema)


def read_fasta(paths: Paths, *, quality: bool = False, partitions: int | None = None) -> Query[Row]:
    """Read FASTA or FASTQ, as a `Row` of `id`, `description` and `sequence` for each record.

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
    """Read the records that `write_dataset` stored, in their partitions unless you give a number.

    A dataclass or a named tuple comes back as a `Row`, unless it is the `schema`. A dataset of
    pickles needs `allow_pickle`, since a pickle can run any code as it loads.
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
