"""Adds to another reader's rows the columns that are in the names of their files' folders."""

import datetime as dt
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Self

from dryas.columns.arrow import pa
from dryas.errors import InputError, warn
from dryas.formats.folder_names import folders_in, parsed, type_of
from dryas.formats.table import (
    AVOID_COLUMN,
    ORDERED_AS_IN_PYTHON,
    Bounds,
    RecordClass,
    RowGroupReader,
    TableReader,
    arrow_type,
    columns_in,
)


@dataclass(frozen=True)
class Folders:
    """Those above the working folder of a relative path do not count: a project may be moved."""

    base: str

    def of(self, path: str) -> list[tuple[str, str | None]]:
        return folders_in(path.removeprefix(os.path.join(self.base, "")))

    def names(self, files: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for path in files for name, _ in self.of(path)))


@dataclass(frozen=True, kw_only=True)
class FolderReader(RowGroupReader):
    inner: TableReader  # of plain rows
    folders: Folders
    added: frozenset[str]  # the columns that the files do not hold themselves

    def only(self, names: Sequence[str]) -> Self:
        narrow = super().only(names)
        own = [name for name in names if name not in self.added]
        if not names and self.inner.schema.names:
            narrow = replace(narrow, schema=self.inner.only(own).schema)
        return replace(narrow, inner=self.inner.only(own))

    def typed(self, cls: type | None, where: str) -> Self:
        typed = super().typed(cls, where)
        own = [each for each in typed.schema if each.name not in self.added]
        inner = replace(self.inner, schema=pa.schema(own)) if own else self.inner.only([])
        return replace(typed, inner=inner)

    def row_bytes(self, parts: Sequence[Any]) -> int | None:
        own = self.inner.row_bytes(parts)
        return own and own + 8 * len(self.added)

    def may_be_null(self, parts: Sequence[Any], name: str) -> bool:
        column = self.columns[name]
        return column in self.added or self.inner.may_be_null(parts, column)

    def bounds(
        self, parts: Sequence[Any], names: Collection[str]
    ) -> Callable[[Any], Mapping[str, Bounds | None]]:
        wanted = {n: c for n, c in self.columns.items() if n in names and c not in self.unreadable}
        inner = self.inner if isinstance(self.inner, RowGroupReader) else None
        own = inner and inner.bounds(parts, set(wanted.values()))
        ordered = [
            column
            for column in self.added.intersection(wanted.values())
            if str(self.schema.field(column).type).startswith(ORDERED_AS_IN_PYTHON)
        ]

        def bounds_of(piece: Any) -> dict[str, Bounds | None]:
            found, texts = dict(own(piece) if own else {}), dict(self.folders.of(_path_of(piece)))
            for column in ordered:
                value = parsed([texts[column]], self.schema.field(column).type)[0].as_py()
                if value is not None and value == value:
                    found[column] = Bounds(value, value, False)
            return {name: found.get(column) for name, column in wanted.items()}

        return bounds_of

    def batches(self, part: Any) -> Iterator[Any]:
        added = [each for each in self.schema if each.name in self.added]
        for path, pieces in groupby(part, _path_of):
            texts = dict(self.folders.of(path))
            values = {each.name: parsed([texts[each.name]], each.type)[0] for each in added}
            for batch in self.inner(list(pieces)):
                for name in texts.keys() & batch.schema.names:
                    _warn_if_unlike(batch.column(name), name, texts[name], path)
                columns = [
                    pa.repeat(values[name], len(batch)) if name in values else batch.column(name)
                    for name in self.schema.names
                ]
                yield pa.RecordBatch.from_arrays(columns, self.schema.names)


def with_folders(
    inner: TableReader,
    folders: Folders,
    files: Sequence[str],
    written: Mapping[str, Any],
    declared: Mapping[str, type],
    record: type | None,
) -> FolderReader:
    """A column's type is the `declared` one, or that of its field, or the one `written`."""
    places = {path: folders.of(path) for path in {os.path.dirname(f): f for f in files}.values()}
    names, errors = columns_in((path, list(dict(found))) for path, found in places.items())
    texts: dict[str, dict[str | None, str]] = defaultdict(dict)  # each with a file that has it
    for path, found in places.items():
        for name, text in found:
            texts[name].setdefault(text, path)
            if dict(found)[name] != text:
                errors.setdefault(name, f"{path} has two values of {name!r}; {AVOID_COLUMN}")
    added = [name for name in names if name not in inner.schema.names]
    if record is not None:
        matched = RecordClass.matching(record, [*inner.schema.names, *added], files[0])
        declared = {**matched.types, **declared}
    fields = [
        (name, _checked(name, texts[name], declared[name]))
        if name in declared
        else (name, type_of(list(texts[name]), written.get(name)))
        for name in added
    ]
    return FolderReader(
        schema=pa.schema([*inner.schema, *fields]),
        unreadable={**inner.unreadable, **{n: errors[n] for n in added if n in errors}},
        inner=replace(inner, record=None),
        folders=folders,
        added=frozenset(added),
    ).typed(record, files[0])


def warn_of_unread_folders(files: Sequence[str], stored: Sequence[str]) -> None:
    """Hive, Spark and Arrow leave out of the files a column by which they name the folders."""
    marks = [set(folders_in(path)) for path in files]
    differing = set.union(*marks) - set.intersection(*marks)
    if names := sorted({name for name, _ in differing} - set(stored)):
        warn(
            f"the columns {names} are only in the names of folders, and are not read; pass "
            "folder_columns=True to read them"
        )


def _checked(name: str, texts: Mapping[str | None, str], cls: type) -> Any:
    from dryas.formats.times import IN_UTC, has_zone  # which loads Arrow

    kind = arrow_type(cls)
    if cls is dt.datetime and all(map(has_zone, filter(None, texts))):
        kind = IN_UTC
    for text, path in texts.items():
        try:
            parsed([text], kind)
        except pa.ArrowException:
            raise InputError(
                f"{path}: its folder's {text!r} does not fit the {cls.__name__} column {name!r}; "
                "read the column as str"
            ) from None
    return kind


def _warn_if_unlike(column: Any, name: str, text: str | None, path: str) -> None:
    values = column.unique()
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    with suppress(pa.ArrowException):
        if not values or str(values.to_pylist()) == str(parsed([text], values.type).to_pylist()):
            return
    warn(f"{path} has a column {name!r} that differs from its folder's; the file's own is read")


def _path_of(piece: Any) -> str:
    """Of a row group, or of a layout and a piece of delimited text."""
    return piece.path if hasattr(piece, "path") else piece[-1].path  # type: ignore[no-any-return]
