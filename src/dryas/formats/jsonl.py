"""JSON Lines: an object on each line, as a row of a table with one type for each column."""

import datetime as dt
import io
import json
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.json

from dryas.columns.arrow import to_numpy, widest_type
from dryas.errors import InputError, warn
from dryas.formats import text
from dryas.formats.files import Piece
from dryas.formats.jsonl_parsing import are_alike, complaint_of, first_fault, has_leaf, parse_block
from dryas.formats.signatures import refuse_other_formats
from dryas.formats.table import RecordClass, TableReader, arrow_type
from dryas.formats.times import IN_UTC, as_times, has_zone

LONGEST_LINE = 256 << 20  # characters
MOST_CELLS = 1 << 28  # keys × lines of the sample; Arrow keeps a place for each absent value

_BLOCK = 4 << 20  # characters
_SAMPLE = 16 << 20
_PLACES, _SPOT = 64, 1 << 20  # a key with only nulls is sought in so many blocks of this size
_LONG_INTEGER = re.compile(r"[:,\[]\s*-?(\d{16,400})\s*(?=[,\]}])")


@dataclass(frozen=True, kw_only=True)
class JsonLinesReader(TableReader):
    stored: Any  # the schema that the text is parsed with
    encoding: str
    skips_other_keys: bool = False

    def only(self, names: Sequence[str]) -> Self:
        return replace(super().only(names), skips_other_keys=True)

    def batches(self, part: list[Piece]) -> Iterator[Any]:
        size = _BLOCK * text.blocks_at_once(len(self.stored))
        for piece in part:
            try:
                for block in text.read_blocks(piece, self.encoding, size, LONGEST_LINE):
                    table = self._table(block)
                    _warn_of_rounding(piece.path, table, block)
                    yield from table.to_batches()
            except pa.ArrowInvalid as error:
                blocks = text.read_blocks(Piece(piece.path), self.encoding, _BLOCK, LONGEST_LINE)
                raise first_fault(piece.path, blocks, self._table, self.stored, error) from None

    def _table(self, block: str) -> Any:
        names = self.schema.names
        table = parse_block(block, self.stored, names if self.skips_other_keys else None)
        return pa.table([_as_field(table[field.name], field) for field in self.schema], self.schema)


def _as_field(column: Any, field: Any) -> Any:
    if column.type == field.type:  # Arrow's cast would spoil lists of nulls even so
        return column
    is_time = pa.types.is_temporal(field.type)
    return as_times(column, field.type, field.name) if is_time else column.cast(field.type)


def reader(files: Sequence[str], cls: type | None, encoding: str) -> JsonLinesReader:
    """The columns are the keys found at the start of the data, or else the fields of `cls`."""
    refuse_other_formats(files[0], "JSON Lines", ["JSON"])
    samples = list(_samples(files, encoding))
    if cls is None or not samples:
        schema = _infer(samples, files, encoding)
        if samples and not schema.names:
            raise InputError(
                f"{samples[0][0]} starts with only empty objects, so has no columns; use read_json"
            )
        _warn_of_columns_as_objects(samples, schema)
        return JsonLinesReader(schema=schema, stored=schema, encoding=encoding)
    firsts: dict[str, Any] = {}
    for key, values in (item for sample in samples for item in _values_by_key(*sample).items()):
        firsts[key] = firsts.get(key) or next(filter(None, values), None)
    record = RecordClass.matching(cls, list(firsts), files[0])
    names = list(record.columns.values())
    found = _infer(samples if len(record.types) < len(names) else [], files, encoding)
    declared = {
        name: IN_UTC if kind is dt.datetime and has_zone(firsts[name]) else arrow_type(kind)
        for name, kind in record.types.items()
    }
    kinds = [declared[name] if name in declared else found.field(name).type for name in names]
    schema = pa.schema(zip(names, kinds, strict=True))
    stored = pa.schema(each.with_type(_dates_as_text(each.type)) for each in schema)
    return JsonLinesReader(
        schema=schema, record=record, stored=stored, encoding=encoding, skips_other_keys=True
    )


def _samples(files: Sequence[str], encoding: str) -> Iterator[tuple[str, str]]:
    budget = _SAMPLE
    for path in files:
        with text.open_text(Piece(path), encoding, newline=None) as file:
            if (start := text.read_block(file, budget, LONGEST_LINE)).strip():
                yield path, start
        if (budget := budget - max(len(start), 1 << 16)) <= 0:
            return


def _values_by_key(path: str, start: str) -> dict[str, list[Any]]:
    values = defaultdict(list)
    for number, line in enumerate(io.StringIO(start), 1):
        if complaint := complaint_of(line):
            raise InputError(f"{path}, line {number}: {complaint}")
        for key, value in json.loads(line).items() if line.strip() else ():
            values[key].append(value)
    return values


def _infer(samples: list[tuple[str, str]], files: Sequence[str], encoding: str) -> Any:
    """Where the samples have only nulls or empty lists, places all through the data are tried."""
    types: dict[str, Any] = {}
    for path, start in samples:
        _refuse_endless_keys(path, start)
        types = _widened(types, path, start)
    if not (names := [name for name, kind in types.items() if has_leaf(pa.types.is_null, kind)]):
        return pa.schema(types)
    for part in (parts := list(filter(None, text.split(files, encoding, _PLACES)))):
        blocks = (
            b for piece in part for b in text.read_blocks(piece, encoding, _SPOT, LONGEST_LINE)
        )
        with suppress(InputError):  # what is wrong there counts only if the query gets so far
            for block in islice(blocks, _PLACES // len(parts)):
                try:
                    parse_block(block, pa.schema(types), names)
                except pa.ArrowInvalid:
                    wider = _widened(types, part[0].path, block)
                    types |= {name: wider[name] for name in names}
    return pa.schema(types)


def _widened(known: dict[str, Any], path: str, block: str) -> dict[str, Any]:
    """A key with two types keeps the first. The second is an error for a query that uses it."""
    try:
        found = {each.name: each.type for each in parse_block(block).schema}
    except pa.ArrowInvalid:
        found = {key: _first_type(own) for key, own in _values_by_key(path, block).items()}
    types = dict(known)
    for key, kind in zip(found, map(_dates_as_text, found.values()), strict=True):
        if types.setdefault(key, kind) != kind:
            with suppress(pa.ArrowInvalid, pa.ArrowTypeError):
                types[key] = widest_type([types[key], kind])
    return types


def _first_type(values: list[Any]) -> Any:
    """That of as many of the first values as have one."""
    if not are_alike(values):
        ends = range(1, len(values))
        values = values[: bisect_left(ends, True, key=lambda end: not are_alike(values[:end]))]
    return pa.infer_type(values)


def _warn_of_columns_as_objects(samples: list[tuple[str, str]], schema: Any) -> None:
    are_indexed = (pa.types.is_struct(kind) and "0" in kind.names for kind in schema.types)
    if samples and all(are_indexed) and "\n" not in samples[0][1].strip():
        warn(
            f"{samples[0][0]} is one row, and looks like a whole table from pandas; for its rows, "
            "save it with to_json(orient='records', lines=True)"
        )


def _refuse_endless_keys(path: str, sample: str) -> None:
    """Where ids serve as keys, the table grows as the square of the file. Its start shows that."""
    known, lines = 0, sample.count("\n")
    for share in 1024, 256, 64, 16, 4:
        with suppress(pa.ArrowInvalid):  # left for the parse that finds its line
            start = sample[: sample.find("\n", len(sample) // share) + 1]
            keys = sum(1 for column in parse_block(start).columns for _ in _leaves(column))
            if keys == known and len(start) > 1 << 14:
                return
            if (known := keys) * lines > MOST_CELLS:
                raise InputError(
                    f"{path} has {keys:,} or more different keys in {lines:,} lines, past the "
                    f"limit of {MOST_CELLS:,} cells; use read_json"
                )


def _leaves(column: Any) -> Iterator[Any]:
    for array in getattr(column, "chunks", [column]):
        if pa.types.is_struct(array.type):
            for field in array.flatten():
                yield from _leaves(field)
        elif pa.types.is_list(array.type):
            yield from _leaves(array.values)
        else:
            yield array


def _warn_of_rounding(path: str, table: Any, block: str) -> None:
    """An integer past int64, or among fractions, becomes a float."""
    for name, column in zip(table.column_names, table.columns, strict=True):
        floats = (leaf for leaf in _leaves(column) if pa.types.is_float64(leaf.type) and len(leaf))
        sizes = (np.abs(to_numpy(leaf)) for leaf in floats)
        if large := {size for each in sizes for size in each[each >= 2**53][:1000].tolist()}:
            digits = _LONG_INTEGER.findall(block)
            if any(float(each) in large and float(each) != int(each) for each in digits):
                warn(
                    f"{path}: {name!r} is read as floats, which round its longest integers; to "
                    "keep every digit, use read_json"
                )


def _dates_as_text(kind: Any) -> Any:
    """JSON has no dates, but Arrow takes text that looks like one for a time."""
    if pa.types.is_struct(kind):
        return pa.struct([each.with_type(_dates_as_text(each.type)) for each in kind])
    if pa.types.is_list(kind):
        return pa.list_(_dates_as_text(kind.value_type))
    return pa.string() if pa.types.is_temporal(kind) else kind
