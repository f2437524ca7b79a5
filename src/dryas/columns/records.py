"""Tuples, dicts, rows and dataclasses, held as one column for each field."""

from __future__ import annotations

import dataclasses
import inspect
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import repeat, starmap
from types import MemberDescriptorType
from typing import Any

from dryas.columns.arrow import Arrow, opened
from dryas.columns.kinds import Column, Rows
from dryas.columns.row import Row, row_type


@dataclasses.dataclass(frozen=True)
class Shape:
    """A kind of record. Calling it with the fields' values makes one."""

    cls: type
    names: tuple[Any, ...] = ()  # of the fields; a tuple or a list has none

    def __call__(self, *values: Any) -> Any:
        return next(self.build(iter([values])))

    def build(self, rows: Iterator[tuple[Any, ...]]) -> Iterator[Any]:
        if self.cls is tuple:
            return rows
        if self.cls is list or self.cls is Row:
            return map(list if self.cls is list else row_type(self.names), rows)
        if issubclass(self.cls, tuple):
            return starmap(self.cls, rows)
        dicts = map(dict, map(zip, repeat(self.names), rows))
        return dicts if self.cls is dict else (self.cls(**each) for each in dicts)

    def position(
        self, function: Callable[..., Any], arguments: Sequence[Any], keywords: Sequence[str]
    ) -> int | None:
        """The field that `function(record, *arguments)` gives, if that is all that it does."""
        if keywords or len(arguments) != 1 or type(key := arguments[0]) not in (int, str):
            return None
        if function is getattr and self.cls is not dict and key in self.names:
            return None if key.startswith("_") else self.names.index(key)
        if function is operator.getitem and self.is_sequence and type(key) is int:
            return key
        if function is operator.getitem and self.cls in (Row, dict) and key in self.names:
            return self.names.index(key)
        return None

    @property
    def is_sequence(self) -> bool:
        return issubclass(self.cls, tuple | list)


class Records(Column):
    """A table's own columns stay as Arrow stored them, until a field is read."""

    def __init__(self, shape: Shape, stored: Sequence[Column], length: int) -> None:
        self.shape, self.stored, self.length = shape, stored, length
        self.width = len(stored)
        self._read: dict[int, Column] = {}

    @staticmethod
    def of_table(batch: Any) -> Records:
        shape = Shape(Row, tuple(batch.schema.names))
        return Records(shape, list(map(Arrow, batch.columns)), len(batch))

    @staticmethod
    def of_tuples(*fields: Column) -> Records:
        return Records(Shape(tuple), fields, len(fields[0]))

    @property
    def kind(self) -> Any:
        return self.shape, self.width

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.stored)

    @property
    def fields(self) -> list[Column]:
        return list(map(self.field, range(self.width)))

    def field(self, position: int) -> Column:
        if position not in self._read:
            self._read[position] = self._open(position)
        return self._read[position]

    def _open(self, position: int) -> Column:
        column = self.stored[position]
        return opened(column.array) if isinstance(column, Arrow) else column

    def __reduce__(self) -> tuple[Any, ...]:
        return Records, (self.shape, self.stored, self.length)

    def take(self, rows: Rows) -> Records:
        return Records(self.shape, [each.take(rows) for each in self.stored], len(rows))

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        rows = zip(*self.stored, strict=True) if self.stored else repeat((), self.length)
        return self.shape.build(rows)


class Subset(Records):
    """Some rows of other records. Only the fields that are read get copied."""

    def __init__(self, whole: Records, rows: Rows) -> None:
        self.shape, self.width, self.length = whole.shape, whole.width, len(rows)
        self._whole, self._rows, self._read = whole, rows, {}

    @cached_property
    def stored(self) -> Sequence[Column]:  # type: ignore[override]
        return self.copied().stored

    def copied(self) -> Records:
        return self._whole.take(self._rows)

    def take(self, rows: Rows) -> Records:
        return self._whole.take(self._rows.take(rows))

    def _open(self, position: int) -> Column:
        whole, rows = self._whole, self._rows
        while isinstance(whole, Subset) and position not in whole._read:
            rows, whole = whole._rows.take(rows), whole._whole
        return whole.field(position).take(rows)


def subset(column: Column, rows: Rows) -> Column:
    """`column.take(rows)`, for a result that is soon done with."""
    return Subset(column, rows) if isinstance(column, Records) else column.take(rows)


def field_names(cls: type) -> tuple[str, ...] | None:
    """The arguments that a dataclass or a named tuple takes. None for any other class."""
    if dataclasses.is_dataclass(cls):
        return tuple(each.name for each in dataclasses.fields(cls) if each.init)
    return getattr(cls, "_fields", None) if issubclass(cls, tuple) and cls is not Row else None


def shape_of(cls: type) -> Shape | None:
    """For a dataclass or named tuple that stores and returns its fields with no code of its own."""
    if issubclass(cls, Row) or (names := field_names(cls)) is None or type(cls) is not type:
        return None
    if issubclass(cls, tuple):
        members = (set(vars(base)) for base in cls.__mro__[:-2] if "_fields" not in vars(base))
        overridden = any(each - {"__module__", "__doc__", "__slots__"} for each in members)
        special = {f"__{name}__" for name in "getitem iter contains len bool eq hash lt".split()}
        return None if overridden or special & set(vars(cls)) else Shape(cls, names)
    own: Any = cls
    defaults = (inspect.getattr_static(cls, name, None) for name in names)
    is_plain = (
        is_generated(own.__init__)
        and len(inspect.signature(cls).parameters) == len(names) == len(dataclasses.fields(own))
        and not hasattr(cls, "__post_init__")
        and own.__new__ is object.__new__
        and own.__getattribute__ is object.__getattribute__
        and (own.__setattr__ is object.__setattr__ or is_generated(own.__setattr__))
        and all(isinstance(d, MemberDescriptorType) or not hasattr(d, "__get__") for d in defaults)
    )
    return Shape(cls, names) if is_plain else None


def is_generated(method: Any) -> bool:
    code = getattr(method, "__code__", None)
    return code is not None and code.co_qualname.startswith("__create_fn__")


def equals_only_itself(cls: type) -> bool:
    """Then no copy of one of its objects can stand for it."""
    return not any("__eq__" in vars(base) for base in cls.__mro__[:-1])
