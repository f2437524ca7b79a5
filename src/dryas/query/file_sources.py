"""Plans the sources that read files: once when they are built, and again if the files change."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dryas.columns.from_python import lift
from dryas.columns.kinds import NumPyRows, Objects
from dryas.columns.row import Row
from dryas.formats import npy, text
from dryas.formats.files import size_of
from dryas.formats.table import TableReader
from dryas.operators.step import Gil
from dryas.plan.nodes import Scan
from dryas.query.partition_counts import (
    COARSE_BYTES,
    COARSE_ROWS,
    split_coarsely,
    split_evenly,
    unless_chosen,
)

if TYPE_CHECKING:
    from dryas.formats.csv_layout import Hints

_SHORT_TEXT = 256 << 10  # bytes, which Python gets through before Arrow has loaded


def plan_npy(partitions: int | None, files: Sequence[str]) -> Scan:
    headers = list(map(npy.read_header, files))
    lengths = [header.shape[0] for header in headers]
    example = np.empty((0, *headers[0].shape[1:]), headers[0].dtype)
    most = max(1, COARSE_ROWS // max(1, int(np.prod(example.shape[1:]))))
    parts = npy.split(files, lengths, split_evenly(sum(lengths), partitions))
    coarse = unless_chosen(
        partitions, lambda: npy.split(files, lengths, split_coarsely(sum(lengths), most))
    )
    return Scan("read_npy", parts, npy.read_slices, example=NumPyRows(example), coarse=coarse)


def plan_text(encoding: str, partitions: int | None, files: Sequence[str]) -> Scan:
    parts = text.split(files, encoding, partitions)
    read = partial(text.read_lines, encoding=encoding)
    if sum(map(size_of, files)) < _SHORT_TEXT:
        return Scan("read_text", parts, read, example=Objects([], {str}))
    coarse = unless_chosen(partitions, partial(text.split, files, encoding, None, COARSE_BYTES))
    return Scan("read_text", parts, read, example=lift([""])[:0], coarse=coarse)


def plan_csv(
    hints: "Hints",
    types: Mapping[str, type],
    nulls: Sequence[str] | None,
    schema: type | None,
    partitions: int | None,
    files: Sequence[str],
) -> Scan:
    from dryas.formats import csv_blocks, csv_table

    layouts, reader = csv_table.plan(files, hints, types, nulls, schema)
    if not layouts:
        return _table("read_csv", [[]] * (partitions or 1), reader)
    coarse = unless_chosen(partitions, partial(csv_blocks.split, layouts, None, COARSE_BYTES))
    return _table("read_csv", csv_blocks.split(layouts, partitions), reader, coarse)


def plan_jsonl(
    schema: type | None, encoding: str, partitions: int | None, files: Sequence[str]
) -> Scan:
    from dryas.formats import jsonl

    parts = text.split(files, encoding, partitions, 16 << 10)
    coarse = unless_chosen(partitions, partial(text.split, files, encoding, None, COARSE_BYTES))
    return _table("read_jsonl", parts, jsonl.reader(files, schema, encoding), coarse)


def plan_parquet(schema: type | None, partitions: int | None, files: Sequence[str]) -> Scan:
    from dryas.formats import parquet

    parts, reader = parquet.plan(files, partitions)
    return _table("read_parquet", parts, reader.typed(schema, files[0]))


def plan_fasta(partitions: int | None, files: Sequence[str]) -> Scan:
    from dryas.formats import fasta

    parts = fasta.split(files, partitions)
    return Scan("read_fasta", parts, fasta.read_batches, Gil.HELD, Objects([], {Row}))


def _table(label: str, parts: Any, reader: TableReader, coarse: Any = None) -> Scan:
    gil = Gil.UNAFFECTED if reader.record is None or reader.record.is_plain else Gil.HELD
    return Scan(label, parts, reader, gil, reader.example, coarse)
