"""Parquet files, split by row group."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple, Self

import pyarrow as pa

from dryas.columns.arrow import decoded_type
from dryas.columns.large import kernels
from dryas.errors import InputError
from dryas.formats.files import is_compressed, is_url, pieces_for
from dryas.formats.parquet_files import (
    TEXTS,
    Footer,
    blaming,
    footer_of,
    leaves_of,
    open_parquet,
    row_groups_of,
)
from dryas.formats.stamps import unchanged
from dryas.formats.surveys import Survey, in_driver
from dryas.formats.table import (
    AVOID_COLUMN,
    ORDERED_AS_IN_PYTHON,
    Bounds,
    RowGroupReader,
    columns_in,
    without_views,
)
from dryas.system.allocator import keep_freed_memory

USUAL_PARTITIONS = 1024  # at most, unless more are asked for or they would be large
_BATCH_ROWS = 1 << 18
_MOST_DECODED = 64 << 20  # bytes of a row group, which our own decoder holds whole


class RowGroup(NamedTuple):
    path: str
    number: int
    first_row: int


@dataclass(frozen=True, kw_only=True)
class ParquetReader(RowGroupReader):
    keeps_dictionaries: bool = False  # which only a function of whole batches could notice
    survey: Survey = in_driver  # of the footers

    def only(self, names: Sequence[str]) -> Self:
        return replace(super().only(names), keeps_dictionaries=True)

    def row_bytes(self, parts: Sequence[list[RowGroup]]) -> int | None:
        """Text that a dictionary has shortened is taken to be as long as its greatest value."""
        if not (groups := [group for part in parts for group in part]):
            return super().row_bytes(parts)
        path, number, _ = groups[len(groups) // 2]
        with open_parquet(path) as file:
            group = file.metadata.row_group(number)
        total = 0
        for chunk in map(group.column, range(group.num_columns)):
            is_text = chunk.physical_type == "BYTE_ARRAY" and chunk.statistics is not None
            greatest = (chunk.statistics.max_raw or b"") if is_text else b""
            total += max(8 + len(greatest), chunk.total_uncompressed_size // max(1, group.num_rows))
        return total

    def may_be_null(self, parts: Sequence[Any], name: str) -> bool:
        bounds = self.bounds(parts, [name])
        found = (bounds(group).get(name) for part in parts for group in part)
        return any(each is None or each.has_nulls for each in found)

    def batches(self, part: list[RowGroup]) -> Iterator[Any]:
        for path, groups in groupby(part, lambda group: group.path):
            numbers = [group.number for group in groups]
            footer = None if is_url(path) or is_compressed(path) else footer_of(path)
            if (
                footer
                and self.keeps_dictionaries
                and (own := self._by_pages(path, footer, numbers))
            ):
                yield from own
                continue
            coded = self.schema.names if self.keeps_dictionaries else ()
            with open_parquet(path, coded, numbers, footer) as file:
                for number in numbers:
                    batches = file.iter_batches(_BATCH_ROWS, [number], self.schema.names, False)
                    yield from (self._conformed(batch, path) for batch in batches)

    def _by_pages(self, path: str, footer: Footer, numbers: list[int]) -> Iterator[Any] | None:
        """With our own decoder, once this process has read enough to repay loading it."""
        groups = list(map(footer.metadata.row_group, numbers))
        if not kernels.for_values(sum(each.num_rows for each in groups) * len(self.schema)):
            return None
        leaves = [footer.leaves.get(name) for name in self.schema.names]
        if max(_bytes_of(each, leaves) for each in groups) > _MOST_DECODED:
            return None
        keep_freed_memory()
        return chain.from_iterable(self._decoded(path, footer, each) for each in numbers)

    def _decoded(self, path: str, footer: Footer, number: int) -> Iterator[Any]:
        group, names, columns = footer.metadata.row_group(number), self.schema.names, {}
        with unchanged(path), blaming(path), open(path, "rb", 0) as file:
            for name in names:
                if decoder := footer.decoder_of(name):
                    chunk = group.column(footer.leaves[name])
                    if chunk.num_values == group.num_rows:
                        columns[name] = decoder.decoded(file.fileno(), chunk)
        if rest := [name for name in names if columns.get(name) is None]:
            with open_parquet(path, rest, [number], footer) as file:
                table = file.read_row_group(number, rest, use_threads=False)
            columns |= {name: table[name] for name in rest}
        for batch in pa.table([columns[name] for name in names], names).to_batches(_BATCH_ROWS):
            yield self._conformed(batch, path)

    def bounds(
        self, parts: Sequence[Any], names: Collection[str]
    ) -> Callable[[RowGroup], Mapping[str, Bounds | None]]:
        columns = {
            name: self.schema.field(column)
            for name, column in self.columns.items()
            if name in names and column not in self.unreadable
        }
        if not columns:
            return lambda _: {}
        files = list(dict.fromkeys(group.path for part in parts for group in part))
        found = self.survey("read_parquet: find bounds", partial(_bounds_in, columns), files)
        by_file = dict(zip(files, found, strict=True))
        return lambda group: by_file[group.path][group.number]

    def _conformed(self, batch: Any, path: str) -> Any:
        if batch.schema == self.schema:
            return batch
        try:
            columns = [self._as_type(batch.column(each.name), each.type) for each in self.schema]
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{path} has a value that the other files' types cannot hold ({error}); "
                "read them separately"
            ) from None
        return pa.RecordBatch.from_arrays(columns, self.schema.names)

    def _will_do(self, found: Any, kind: Any) -> bool:
        if found == kind or not self.keeps_dictionaries:
            return bool(found == kind)
        is_coded, found = pa.types.is_dictionary(found), decoded_type(found)
        if is_coded and (found == kind or (found in TEXTS and kind in TEXTS)):
            return True
        is_narrow = pa.types.is_decimal64(found) and pa.types.is_decimal(kind)
        return bool(is_narrow and found.scale == kind.scale)

    def _as_type(self, column: Any, kind: Any) -> Any:
        if self._will_do(column.type, kind):
            return column
        if column.null_count == len(column):
            return pa.nulls(len(column), kind)
        if self.keeps_dictionaries and pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        return column.cast(kind, safe=not pa.types.is_floating(kind))


def plan(
    files: Sequence[str], partitions: int | None, survey: Survey = in_driver
) -> tuple[list[list[RowGroup]], ParquetReader, int]:
    """Each partition's row groups, their reader, and their bytes when uncompressed."""
    groups: list[RowGroup] = []
    schemas, nbytes = list[Any](), 0
    outlines = survey("read_parquet: read footers", _outline, files)
    for path, (own, lengths, size) in zip(files, outlines, strict=True):
        schemas.append(schemas[-1] if schemas and own == schemas[-1] else own)  # it may be wide
        first_rows = list(accumulate(lengths, initial=0))
        groups += (RowGroup(path, number, first_rows[number]) for number in range(len(lengths)))
        nbytes += size
    schema, unreadable = _common_schema(files, schemas, survey)
    count = partitions or max(1, min(len(groups), max(USUAL_PARTITIONS, pieces_for(nbytes))))
    parts = [
        groups[len(groups) * i // count : len(groups) * (i + 1) // count] for i in range(count)
    ]
    return parts, ParquetReader(schema=schema, unreadable=unreadable, survey=survey), nbytes


def _outline(path: str) -> tuple[Any, list[int], int]:
    """A file's schema, the rows in each of its row groups, and their bytes."""
    with open_parquet(path) as file:
        schema = without_views(file.schema_arrow)
        groups = row_groups_of(file)
    if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
        raise InputError(f"{path} has several columns named {repeated[0]!r}; rename them")
    return schema, [each.num_rows for each in groups], sum(e.total_byte_size for e in groups)


def read_schema(path: str) -> Any:
    with open_parquet(path) as file:
        return file.schema_arrow


def _common_schema(
    files: Sequence[str], schemas: list[Any], survey: Survey
) -> tuple[Any, dict[str, str]]:
    """With the errors of the columns that some files lack, or hold in types that clash."""
    names, unreadable = columns_in(zip(files, (each.names for each in schemas), strict=True))
    fields = {}
    with suppress(pa.ArrowException):
        return _widened(schemas), unreadable
    # Writers give a column without values any type: a float in pandas, an integer in DuckDB.
    empty = list(survey("read_parquet: find empty columns", _empty_columns, files))
    for name in names:
        found = [
            (name in lacks_values, path, schema.field(name))
            for path, schema, lacks_values in zip(files, schemas, empty, strict=True)
            if schema.get_field_index(name) >= 0
        ]
        (_, first, fields[name]), *others = sorted(found, key=lambda each: each[0])
        for is_empty, path, own in others:
            pair = [fields[name], own]
            if own.type != fields[name].type:
                pair = [each.with_type(decoded_type(each.type)) for each in pair]
            try:
                (fields[name],) = _widened([pa.schema([each]) for each in pair])
            except pa.ArrowException:
                fields[name] = fields[name].with_nullable(True)
                if not is_empty:
                    held = f"{path} holds {name!r} as {own.type}, but {first} as {pair[0].type}"
                    unreadable.setdefault(name, f"{held}; {AVOID_COLUMN}")
    return pa.schema(fields.values()), unreadable


def _widened(schemas: list[Any]) -> Any:
    return pa.unify_schemas(schemas, promote_options="permissive")


def _empty_columns(path: str) -> set[str]:
    def is_empty(group: Any, at: int) -> bool:
        found = group.column(at).statistics
        return group.num_rows in (0, found and found.has_null_count and found.null_count)

    with open_parquet(path) as file:
        groups, leaves = row_groups_of(file), leaves_of(file)
        return {name for name, at in leaves.items() if all(is_empty(g, at) for g in groups)}


def _bounds_in(columns: dict[str, Any], path: str) -> list[dict[str, Bounds | None]]:
    """For each of a file's row groups. `columns` has the field behind each name."""
    with open_parquet(path) as file:
        stored, leaves = file.schema_arrow, leaves_of(file)
        ordered = {
            name: leaves[field.name]
            for name, field in columns.items()
            if (kind := stored.field(field.name).type) == field.type
            and (str(kind).startswith(ORDERED_AS_IN_PYTHON) or kind == "timestamp[us]")
        }
        groups = row_groups_of(file)
    return [{name: _bounds(group.column(at)) for name, at in ordered.items()} for group in groups]


def _bounds(chunk: Any) -> Bounds | None:
    found = None if chunk.physical_type == "INT96" else chunk.statistics  # it has no order
    if found is None or not found.has_min_max or not found.min <= found.max:
        return None
    return Bounds(found.min, found.max, not found.has_null_count or found.null_count > 0)


def _bytes_of(group: Any, leaves: list[int | None]) -> int:
    """Roughly, once these columns are decoded. For a nested one, the whole group counts."""
    if None in leaves:
        return int(group.total_byte_size + 8 * group.num_rows * len(leaves))
    return sum(max(group.column(at).total_uncompressed_size, 8 * group.num_rows) for at in leaves)
