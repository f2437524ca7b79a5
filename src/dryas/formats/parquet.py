"""Parquet files, split by row group."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from dryas.errors import InputError
from dryas.formats.files import is_gzipped, open_bytes

_MOST_PARTITIONS = 1024  # unless more are asked for
_BATCH_ROWS = 1 << 17


class RowGroup(NamedTuple):
    path: str
    number: int
    first_row: int


def plan(
    files: Sequence[str], partitions: int | None
) -> tuple[list[list[RowGroup]], Callable[[list[RowGroup]], Iterator[Any]]]:
    """Each partition's row groups, and the function that reads them."""
    groups: list[RowGroup] = []
    names = read_schema(files[0]).names
    for path in files:
        with _open(path) as file:
            if sorted(file.schema_arrow.names) != sorted(names):
                raise InputError(
                    f"{path} has the columns {file.schema_arrow.names}, but {files[0]} has "
                    f"{names}; read them separately"
                )
            first_row = 0
            for number in range(file.num_row_groups):
                groups.append(RowGroup(path, number, first_row))
                first_row += file.metadata.row_group(number).num_rows
    count = partitions or max(1, min(len(groups), _MOST_PARTITIONS))
    parts = [
        groups[len(groups) * i // count : len(groups) * (i + 1) // count] for i in range(count)
    ]
    return parts, partial(_read, names=names)


def read_schema(path: str) -> Any:
    with _open(path) as file:
        return file.schema_arrow


def _read(groups: list[RowGroup], names: list[str]) -> Iterator[Any]:
    for path, number, _ in groups:
        with _open(path) as file:
            for batch in file.iter_batches(_BATCH_ROWS, row_groups=[number], use_threads=False):
                yield batch if batch.schema.names == names else batch.select(names)


@contextmanager
def _open(path: str) -> Iterator[Any]:
    source: Any = path
    if is_gzipped(path):
        with open_bytes(path) as zipped:
            source = pa.BufferReader(zipped.read())
    try:
        with pq.ParquetFile(source) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        reason = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be read as Parquet ({reason}); write it again") from None
