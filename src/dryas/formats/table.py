"""What the readers of tables share: their columns, and the class of their records."""

import dataclasses
import datetime as dt
import inspect
import re
import types
import typing
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from dryas.columns.arrow import Arrow, decoded_type, pa
from dryas.columns.kinds import Column, Objects, Repeated
from dryas.columns.records import Records, Shape, field_names, shape_of
from dryas.columns.row import Row
from dryas.errors import InputError
from dryas.formats.folder_names import option_hint

SCALAR_TYPES = (int, float, bool, str, dt.date, dt.datetime)
# How the names of those of Arrow's types begin whose bounds can be trusted.
ORDERED_AS_IN_PYTHON = ("int", "uint", "float", "double", "string", "large_string", "date32")
AVOID_COLUMN = "read them separately, or leave that column out with map or schema="


def arrow_type(scalar: type) -> Any:
    names = ("int64", "double", "bool", "string", "date32", "timestamp[us]")
    return pa.type_for_alias(names[SCALAR_TYPES.index(scalar)])


@dataclass(frozen=True)
class RecordClass:
    """The user's `schema=`, matched to a table."""

    cls: type
    columns: dict[str, str]  # by field; a field with a default may have none
    types: dict[str, type]  # by column, where the field's annotation is a scalar type

    @staticmethod
    def matching(cls: type, names: Sequence[str], where: str) -> "RecordClass":
        if not isinstance(cls, type) or not (fields := field_names(cls)):
            raise InputError(f"schema= takes a dataclass or a NamedTuple with fields, not {cls!r}")
        columns, parameters = {}, inspect.signature(cls).parameters
        by_spelling = defaultdict(list)
        for name in names:
            by_spelling[_spelling(name)].append(name)
        for field in fields:
            is_required = parameters[field].default is inspect.Parameter.empty
            alike = by_spelling[_spelling(field)]
            if field in alike or len(alike) == 1:
                columns[field] = field if field in alike else alike[0]
            elif alike or is_required:
                raise InputError(
                    f"{where} has no column {field!r}, which {cls.__name__} needs; name the field "
                    f"after one of {list(names)}{option_hint(field, [where])}"
                )
        if not columns:
            raise InputError(f"no field of {cls.__name__} is a column of {where}: {list(names)}")
        scalars = _scalar_types(cls)
        declared = {column: scalars[field] for field, column in columns.items() if field in scalars}
        return RecordClass(cls, columns, declared)

    @staticmethod
    def lenient(cls: type | None, names: Sequence[str]) -> type | None:
        """A like class that can do without these columns; None if it then needs no column."""
        if not isinstance(cls, type) or not (fields := field_names(cls)):
            return cls
        parameters, scalars = inspect.signature(cls).parameters, _scalar_types(cls)
        spared = set(map(_spelling, names))
        needed = [
            name
            for name in fields
            if _spelling(name) not in spared and parameters[name].default is inspect.Parameter.empty
        ]
        members: Any = [(n, scalars.get(n, Any), *[None] * (n not in needed)) for n in fields]
        is_of_use = not spared.issuperset(map(_spelling, fields))
        return (
            dataclasses.make_dataclass(cls.__name__, members, kw_only=True) if is_of_use else None
        )

    @property
    def is_plain(self) -> bool:
        shape = shape_of(self.cls)
        return shape is not None and len(shape.names) == len(self.columns)

    def records(self, batch: Any) -> Any:
        names = set(batch.schema.names)
        fields = [
            Arrow(batch.column(name)) if name in names else Repeated(None, len(batch))
            for name in self.columns.values()
        ]
        if self.is_plain and (shape := shape_of(self.cls)):
            return Records(shape, fields, len(batch))
        rows = zip(*fields, strict=True)
        return [self.cls(**dict(zip(self.columns, row, strict=True))) for row in rows]


@dataclass(frozen=True, kw_only=True)
class TableReader:
    """Called with one partition's part, it yields that partition's batches."""

    schema: Any  # Arrow's, of the columns that are read
    record: RecordClass | None = None
    # The error for each column that not all files can give. `batches` is never asked for one.
    unreadable: Mapping[str, str] = dataclasses.field(default_factory=dict)

    def batches(self, part: Any) -> Iterator[Any]:
        raise NotImplementedError

    def __call__(self, part: Any) -> Iterator[Any]:
        for name in filter(self.unreadable.__contains__, self.schema.names):
            raise InputError(self.unreadable[name])
        return map(self.record.records, self.batches(part)) if self.record else self.batches(part)

    @property
    def columns(self) -> Mapping[str, str]:
        """The column behind each name that a function may read, with no other code in between."""
        if self.record is None:
            return {name: name for name in self.schema.names}
        return self.record.columns if self.record.is_plain else {}

    @property
    def example(self) -> Column:
        if self.record and not self.record.is_plain:
            return Objects([], {self.record.cls})
        columns = [pa.nulls(0, kind) for kind in self.schema.types]
        empty = pa.RecordBatch.from_arrays(columns, schema=self.schema)
        return self.record.records(empty) if self.record else Records.of_table(empty)

    @property
    def shape(self) -> Shape:
        """Of its records, if it has `columns`."""
        return Shape(self.record.cls if self.record else Row, tuple(self.columns))

    def may_be_null(self, parts: Sequence[Any], name: str) -> bool:
        """Whether the column behind a name may have a null, for all that is known unread."""
        return True

    def row_bytes(self, parts: Sequence[Any]) -> int | None:
        """About how large a row is, if that is known unread."""
        are_fixed = all(pa.types.is_primitive(each.type) for each in self.schema)
        return 8 * len(self.schema) if are_fixed else None

    def only(self, names: Sequence[str]) -> Self:
        """For rows that only functions of these columns will see."""
        fields = map(self.schema.field, names or self.readable[:1])
        return replace(self, schema=pa.schema(fields))

    @property
    def readable(self) -> list[str]:
        """Or all the columns if there is none, since a row cannot be counted without one."""
        names: list[str] = self.schema.names
        return [name for name in names if name not in self.unreadable] or names

    def typed(self, cls: type | None, where: str) -> Self:
        if cls is None or not self.schema.names:
            return self
        record = RecordClass.matching(cls, self.schema.names, where)
        fields = map(self.schema.field, dict.fromkeys(record.columns.values()))
        declared = [_as_declared(each, record.types.get(each.name), where) for each in fields]
        return replace(self, schema=pa.schema(declared), record=record)


class Bounds(NamedTuple):
    least: Any
    greatest: Any
    has_nulls: bool


class RowGroupReader(TableReader):
    """Its parts are lists of row groups, or of other pieces of files."""

    def bounds(
        self, parts: Sequence[Any], names: Collection[str]
    ) -> Callable[[Any], Mapping[str, Bounds | None]]:
        """For any of those pieces, the bounds that are known of the columns behind `names`."""
        raise NotImplementedError


def columns_in(files: Iterable[tuple[str, Sequence[str]]]) -> tuple[list[str], dict[str, str]]:
    """From each file's path and columns: all the columns, and the errors of those that some lack.

    Make a reader with all the columns as its `schema`, and the errors as its `unreadable`. A query
    then runs if pruning or `schema=` leaves those columns out. Any other gets the error, so no
    column is dropped or filled in silence.
    """
    holders: dict[str, str] = {}
    layouts: dict[frozenset[str], str] = {}
    for path, names in files:
        if layouts.setdefault(frozenset(names), path) is path:
            holders |= {name: path for name in names if name not in holders}
    errors = {
        name: f"{path} has no column {name!r}, but {holder} has; {AVOID_COLUMN}"
        for names, path in reversed(layouts.items())
        for name, holder in holders.items()
        if name not in names
    }
    return list(holders), errors


def _scalar_types(cls: type) -> dict[str, type]:
    """Of the fields that are annotated with one, or with one or None."""
    try:
        hints = typing.get_type_hints(cls)
    except NameError as error:
        raise InputError(f"{cls.__name__} has an annotation with an unknown {error}") from None
    found = {}
    for name, hint in hints.items():
        is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
        options = set(typing.get_args(hint)) - {type(None)} if is_union else {hint}
        if len(options) == 1 and (only := options.pop()) in SCALAR_TYPES:
            found[name] = only
    return found


def without_views(schema: Any) -> Any:
    """Arrow's kernels do not take the string views that Polars makes."""

    def plain(kind: Any) -> Any:
        if pa.types.is_dictionary(kind):
            return pa.dictionary(kind.index_type, plain(kind.value_type), kind.ordered)
        if pa.types.is_large_list(kind):
            return pa.large_list(kind.value_field.with_type(plain(kind.value_type)))
        if pa.types.is_struct(kind):
            return pa.struct([each.with_type(plain(each.type)) for each in kind])
        views = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
        return kind if isinstance(kind, pa.BaseExtensionType) else views.get(kind, kind)

    return pa.schema(each.with_type(plain(each.type)) for each in schema)


def _spelling(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _as_declared(field: Any, declared: type | None, where: str) -> Any:
    kind = decoded_type(field.type)
    words = {
        int: ("int", "uint"),
        float: ("halffloat", "float", "double"),
        bool: ("bool",),
        str: ("string", "large_string"),
        dt.date: ("date",),
        dt.datetime: ("timestamp",),
    }
    if declared is None or str(kind).startswith(("null", *words[declared])):
        return field
    if declared is float and str(kind).startswith(("decimal", *words[int])):
        return field.with_type(pa.float64())
    raise InputError(
        f"{where}: the column {field.name!r} holds {kind}, but its field is a {declared.__name__}; "
        "change the field's type"
    )
