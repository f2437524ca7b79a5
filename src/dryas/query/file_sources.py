"""For each format, the scan of some files: their parts, and how a task reads one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from dryas.columns.from_python import lift
from dryas.columns.kinds import NumPyRows, Specimens
from dryas.columns.row import Row, row_type
from dryas.formats import npy, text
from dryas.formats.files import ByteSplit, open_raw, size_of
from dryas.formats.folder_columns import Folders, warn_of_unread_folders, with_folders
from dryas.formats.folder_names import types_written
from dryas.formats.signatures import refuse_other_formats
from dryas.formats.surveys import Survey, in_driver
from dryas.formats.table import RecordClass, TableReader
from dryas.operators.step import Gil
from dryas.plan.deferred import DeferredParts
from dryas.plan.nodes import Scan
from dryas.query.file_input import Plan
from dryas.query.partition_counts import COARSE_BYTES, split_coarsely, split_evenly
from dryas.sessions.surveys import in_tasks

if TYPE_CHECKING:
    from dryas.formats.csv_layout import Hints
    from dryas.formats.json_values import JsonFiles

_SMALLEST_PIECE = 64  # bytes of text
_SHORT_TEXT = 256 << 10  # bytes, which Python gets through before Arrow has loaded
# From these on, tasks and not the driver place the cuts, and look at each file.
_MANY_BYTES = 32 << 20
_MANY_FILES = 128
_FILES_AT_A_TIME = 16  # since a partition costs about as much as a look at one

_FileRow = row_type(("path", "data"))


def plan_npy(partitions: int | None, files: Sequence[str]) -> Scan:
    headers = list(_survey_of(files)("read_npy: read headers", npy.read_header, files))
    lengths = [header.shape[0] for header in headers]
    example = np.empty((0, *headers[0].shape[1:]), headers[0].dtype)
    rows, width = sum(lengths), int(np.prod(example.shape[1:]))
    nbytes = sum(prod(header.shape) * header.dtype.itemsize for header in headers)
    parts = npy.split(files, lengths, split_evenly(rows, partitions, nbytes))

    def coarse() -> list[Any]:
        return npy.split(files, lengths, split_coarsely(rows, width))

    scan = Scan(
        "read_npy", parts, npy.read_slices, example=NumPyRows(example), coarse=coarse, nbytes=nbytes
    )
    return _capped_formerly(scan, len(split_evenly(rows, partitions)), plan_npy, files)


def plan_text(encoding: str, partitions: int | None, files: Sequence[str]) -> Scan:
    read, split = partial(text.read_lines, encoding=encoding), partial(text.split, files, encoding)
    return _lines("read_text", files, partitions, split, read, "a line")


def plan_text_with_paths(encoding: str, partitions: int | None, files: Sequence[str]) -> Scan:
    scan = plan_text(encoding, partitions, files)
    read = partial(text.read_with_paths, encoding=encoding)
    example = Specimens([("a path", "a line")])
    return replace(scan, read=read, example=example, origin=partial(_plain, files))


def plan_files(partitions: int | None, files: Sequence[str]) -> Scan:
    parts = [files[span] for span in split_evenly(len(files), partitions, _size(files))]
    example = Specimens([_FileRow(("a path", b""))])
    return Scan("read_files", parts, _read_files, example=example, origin=partial(_plain, files))


def _read_files(files: Sequence[str]) -> Iterator[list[Row]]:
    for path in files:
        with open_raw(path) as file:
            data = file.read()
        yield [_FileRow((str(path), data))]


def _plain(files: Sequence[str]) -> list[str]:
    return list(map(str, files))


def plan_json(reader: "JsonFiles", partitions: int | None, files: Sequence[str]) -> Scan:
    refuse_other_formats(files[0], "JSON", ["JSON"])
    return _lines("read_json", files, partitions, partial(reader.split, files), reader, "{}")


def _lines(
    label: str,
    files: Sequence[str],
    partitions: int | None,
    split: Callable[[int | None, int], Any],
    read: Callable[[Any], Any],
    specimen: str,
) -> Scan:
    """`split` takes the number of partitions, and the size below which it makes none."""
    parts = split(partitions, _SMALLEST_PIECE)
    if _size(files) < _SHORT_TEXT:
        return Scan(label, parts, read, example=Specimens([specimen]))
    return Scan(
        label, parts, read, example=lift([""])[:0], coarse=partial(split, None, COARSE_BYTES)
    )


def plan_csv(
    hints: "Hints",
    types: Mapping[str, type],
    nulls: Sequence[str] | None,
    schema: type | None,
    partitions: int | None,
    files: Sequence[str],
) -> Scan:
    from dryas.formats import csv_cuts, csv_table

    layouts, reader = csv_table.plan(files, hints, types, nulls, schema, _survey_of(files))
    if not layouts:
        return _table("read_csv", [[]] * (partitions or 1), reader)
    fine = csv_cuts.byte_split(layouts, partitions, csv_cuts.SMALLEST_PIECE)
    coarse = csv_cuts.byte_split(layouts, None, COARSE_BYTES)
    place = partial(csv_cuts.between_rows, layouts)
    if _size(files) < _MANY_BYTES:
        return _table("read_csv", place(fine, None), reader, partial(place, coarse, None))
    fewer = None if coarse.count == fine.count else _deferred(place, coarse)
    return _table("read_csv", _deferred(place, fine), reader, fewer)


def plan_jsonl(
    schema: type | None, encoding: str, partitions: int | None, files: Sequence[str]
) -> Scan:
    from dryas.formats import jsonl

    parts = text.split(files, encoding, partitions, 16 << 10)
    coarse = partial(text.split, files, encoding, None, COARSE_BYTES)
    return _table("read_jsonl", parts, jsonl.reader(files, schema, encoding), coarse)


def plan_parquet(
    schema: type | None, folders: Folders | None, partitions: int | None, files: Sequence[str]
) -> Scan:
    from dryas.formats import parquet

    parts, own, nbytes = parquet.plan(files, partitions, _survey_of(files))
    if folders is None:
        warn_of_unread_folders(files, own.schema.names)
        scan = _table("read_parquet", parts, own.typed(schema, files[0]))
    else:
        written = types_written(parquet.read_schema(files[0]))
        reader = with_folders(own, folders, files, written, {}, schema)
        scan = _of_folders(_table("read_parquet", parts, reader), folders, files)
    most, plan = partitions or parquet.USUAL_PARTITIONS, partial(plan_parquet, schema, folders)
    return _capped_formerly(replace(scan, nbytes=nbytes), most, plan, files)


def plan_csv_in_folders(
    plan: Callable[[Mapping[str, type], type | None], Plan],
    types: Mapping[str, type],
    schema: type | None,
    folders: Folders,
    partitions: int | None,
    files: Sequence[str],
) -> Scan:
    names = folders.names(files)
    own_types = {name: cls for name, cls in types.items() if name not in names}
    scan = plan(own_types, own_class := RecordClass.lenient(schema, names))(partitions, files)
    assert scan.table is not None
    if held := {n: types[n] for n in scan.table.schema.names if n in types and n in names}:
        scan = plan(own_types | held, own_class)(partitions, files)  # the files have these too
    assert scan.table is not None
    reader = with_folders(scan.table, folders, files, {}, types, schema)
    return _of_folders(_table(scan.label, scan.parts, reader, scan.coarse), folders, files)


def _of_folders(scan: Scan, folders: Folders, files: Sequence[str]) -> Scan:
    return replace(scan, origin=lambda: list(map(folders.of, files)))


def plan_fasta(
    quality: bool, partitions: int | None, files: Sequence[str], *, cuts_fastq: bool = True
) -> Scan:
    from dryas.formats import fasta

    split = fasta.byte_split(files, partitions)
    place = partial(fasta.between_records, cuts_fastq=cuts_fastq)
    if _size(files) < _MANY_BYTES:
        parts: Sequence[Any] = place(split)
    else:
        fasta.first_header(files[0])  # so that another format is refused at once
        parts = _deferred(place, split)
    names = fasta.Record._fields[: 3 + quality]
    specimen = row_type(names)(("id", "description", "ACGT", "IIII")[: len(names)])
    read = partial(fasta.read_batches, names=names)
    formerly = partial(plan_fasta, quality, partitions, files, cuts_fastq=False)
    return Scan("read_fasta", parts, read, Gil.HELD, Specimens([specimen]), formerly=formerly)


def _capped_formerly(scan: Scan, most: int, plan: Plan, files: Sequence[str]) -> Scan:
    return replace(scan, formerly=partial(plan, most, files)) if len(scan.parts) > most else scan


def _size(files: Sequence[str]) -> int:
    return sum(map(size_of, files))


def _survey_of(files: Sequence[str]) -> Survey:
    return in_driver if len(files) < _MANY_FILES else partial(in_tasks, at_a_time=_FILES_AT_A_TIME)


def _deferred(place: Callable[[ByteSplit, Survey], Any], split: ByteSplit) -> DeferredParts:
    return DeferredParts(partial(place, split, in_tasks), len(split.parts()))


def _table(label: str, parts: Any, reader: TableReader, coarse: Any = None) -> Scan:
    gil = Gil.UNAFFECTED if reader.record is None or reader.record.is_plain else Gil.HELD
    return Scan(label, parts, reader, gil, reader.example, coarse)
