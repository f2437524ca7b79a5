"""Chooses the readers for a batch, and passes them its buffers. All this runs as Python."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Hashable, Iterable, Sequence
from decimal import Decimal
from enum import Enum
from itertools import chain
from operator import attrgetter, itemgetter
from types import BuiltinFunctionType, FunctionType, NoneType
from typing import Any

import numpy as np

from dryas.columns import kinds
from dryas.columns.arrow import Arrow, pa, text_buffers
from dryas.columns.from_python import DTYPES, array_of
from dryas.columns.joined import Joined
from dryas.columns.kinds import Built, Coded, Column, Lists, Mixed, Numbers, Objects, Repeated
from dryas.columns.lines import LinesInPlace
from dryas.columns.paths import WHOLE, Paths, by_field, steps_of_field
from dryas.columns.records import Records, Shape, shape_of
from dryas.columns.row import Row
from dryas.compiler import library
from dryas.compiler.in_place import InPlaceReader, addresses_of, form_of
from dryas.compiler.library.folds import Group
from dryas.compiler.lowering.attributes import IS_PYTHONS
from dryas.compiler.readers import (
    CharReader,
    CodecReader,
    CodedReader,
    ConstantReader,
    EmptyReader,
    Fixed,
    ListReader,
    MixedReader,
    NumberReader,
    OpaqueReader,
    RecordReader,
    RepeatedReader,
    TextReader,
    TextReaderOfAscii,
)
from dryas.compiler.registry import CODECS, stands_for
from dryas.reflection.authorship import is_own_name
from dryas.reflection.copies import copied

WIDEST = 16  # items of a tuple or a dict that is held in registers
_WIDEST_RECORD = 64
_DEEPEST = 6
_SAMPLE_STEP = 37  # a prime, so that records which come in a cycle show every part of it
_CONSTANTS = (NoneType, FunctionType, BuiltinFunctionType, type, Enum, re.Pattern)


def is_data(value: Any) -> bool:
    """Whether code that captures it takes a copy, and so serves for others like it."""
    cls = type(value)
    is_record = issubclass(cls, tuple) and (issubclass(cls, Row) or shape_of(cls) is not None)
    return cls in DTYPES or cls in (str, list) or cls in CODECS or is_record


class Input:
    """Columns, ready to be passed: code serves for all that have one `signature`.

    `nullable` has the places where an earlier input had None, or text beyond ASCII, so that few
    signatures arise.
    """

    def __init__(self, nullable: set[Hashable] | None = None, *, is_captured: bool = False) -> None:
        library.load()  # for its codecs
        self.words: list[int] = []
        self.opaque: dict[int, Column] = {}  # by `id`
        self.nbytes = self._last = 0
        self._arrays: list[Any] = []
        self._nullable, self._is_captured = set() if nullable is None else nullable, is_captured

    def add(self, column: Column, wanted: Paths = WHOLE) -> Hashable:
        """Its signature."""
        self._last = len(self.words)
        signature: Hashable = self._flattened(self._reader(column, wanted, (self._last > 0,)))
        return signature

    def with_last(self, column: Column) -> Input:
        """In place of the last that was added, whose signature it must have."""
        other = copied(self, words=self.words[: self._last], _arrays=list(self._arrays))
        other.add(column)
        return other

    def _flattened(self, part: Any) -> Any:
        if isinstance(part, np.ndarray):
            self._arrays.append(array := np.ascontiguousarray(part))
            self.words.append(array.ctypes.data)
            self.nbytes += array.nbytes
            return array.dtype.str[1:]
        if isinstance(part, int):
            self.words.append(int(part))
            return type(part)
        if isinstance(part, Fixed):
            return part
        items = part if type(part) is tuple else vars(part).values()
        return type(part), tuple(map(self._flattened, items))

    def _reader(self, column: Column, wanted: Paths, place: tuple[Hashable, ...]) -> Any:
        if not wanted:
            return ConstantReader(Fixed(None))
        if isinstance(column, Objects) and (form := self._form_of(column.values, wanted, place)):
            return self._in_place(column.values, form)
        if isinstance(column, Objects) and len(column.types) > 1:
            column = by_key(column.values, list(map(type, column.values)))
        parts = list(column.parts) if isinstance(column, Mixed) else [column]
        if any(map(_is_none, parts)):
            self._nullable.add(place)
        elif place in self._nullable:
            parts.append(Repeated(None, 0))
        if len(parts) == 1:
            return self._alike(parts[0], wanted, place)
        if isinstance(column, Mixed):
            choices = column.choices.astype(np.int16)
            within = column.by_part(lambda part: np.arange(len(part)), np.int64)
        else:
            choices, within = np.zeros(len(column), np.int16), np.arange(len(column))
        readers = [
            self._reader(part, wanted, (*place, None))
            if isinstance(part, Mixed | Objects) and not _is_none(part)
            else self._alike(part, wanted, place)
            for part in parts
        ]
        order = sorted(range(len(parts)), key=lambda number: type(readers[number]).__name__)
        return MixedReader(choices, within, tuple(order), tuple(readers[at] for at in order))

    def _alike(self, column: Column, wanted: Paths, place: tuple[Hashable, ...]) -> Any:
        def inner(part: Column, step: Hashable = "item", paths: Paths = WHOLE) -> Any:
            return self._reader(part, paths, (*place, step))

        match column:
            case _ if _is_none(column):
                return ConstantReader(Fixed(None))
            case _ if len(place) > 2 * _DEEPEST:
                return self._opaque(column, None)
            case Numbers():
                return NumberReader(column.array)
            case LinesInPlace():
                lines = column.lines
                return self._utf8(lines.offsets, lines.data, lines.is_ascii, place, gap=1)
            case Arrow() if column.kind is str:
                offsets, data = text_buffers(column.array)
                return self._utf8(offsets, data, bool(data.max(initial=0) < 128), place)
            case Lists():
                return ListReader(column.offsets, inner(column.items))
            case Records() if type(column.shape) is Shape:
                wants = by_field(
                    wanted, [steps_of_field(column.shape, i) for i in range(column.width)]
                )
                fields = (
                    inner(column.field(i) if own else column, i, own) for i, own in enumerate(wants)
                )
                return RecordReader(Fixed(column.shape), tuple(fields))
            case Coded():
                return CodedReader(column.codes, inner(column.values))
            case Repeated():
                return RepeatedReader(inner(Objects([column.value])))
            case Built():
                return CodecReader(Fixed(_library_class(column.cls)), inner(column.plain))
            case Objects() if not column.types:
                return EmptyReader()
            case Objects() if (lifted := self._lifted(column, wanted, place)) is not None:
                return inner(lifted, "lifted", wanted) if isinstance(lifted, Column) else lifted
        if (cls := _class_of(column)) in CODECS and (
            plain := CODECS[cls].to_plain(column)
        ) is not None:
            return (
                CodecReader(Fixed(CODECS[cls].cls), inner(plain))
                if isinstance(plain, Column)
                else plain
            )
        return self._opaque(column, cls)

    def _lifted(self, column: Objects, wanted: Paths, place: Hashable) -> Any:
        """A plainer column, or a reader, for values of one class."""
        (cls,), values = column.types, column.values
        if not len(values):
            return None
        if cls in DTYPES or cls is str:
            try:
                return (
                    self._text(values, place) if cls is str else NumberReader(array_of(values, cls))
                )
            except (OverflowError, UnicodeEncodeError):
                fits = list(map(_fits, values))
                return by_key(values, fits) if any(fits) else None
        if cls is list:
            lengths = np.fromiter(map(len, values), np.int64, len(values))
            return Lists(kinds.offsets_of(lengths), Objects(list(chain.from_iterable(values))))
        if issubclass(cls, _CONSTANTS):
            if len(distinct := set(map(id, values))) == 1:
                return ConstantReader(Fixed(values[0]))
            return by_key(values, list(map(id, values))) if len(distinct) <= WIDEST else None
        if cls is dict and self._is_captured and len(values) == 1 and len(values[0]) > WIDEST // 2:
            return None  # it is likelier a table to look things up in than a record
        return _as_records(cls, values, wanted)

    def _text(self, values: Sequence[str], place: Hashable) -> Any:
        if self._may_stay(place) and (form := form_of(values, WHOLE, _shape_of_tuples)):
            return self._in_place(values, form)
        whole = "".join(values)
        data = np.frombuffer(whole.encode(), np.uint8)
        if self._is_captured and len(whole) == len(values) and all(values):
            return CharReader(np.fromiter(map(ord, whole), np.int64, len(whole)))
        sizes = map(len, values if whole.isascii() else map(str.encode, values))
        offsets = kinds.offsets_of(np.fromiter(sizes, np.int64, len(values)))
        return self._utf8(offsets, data, whole.isascii(), place)

    def _may_stay(self, place: Hashable) -> bool:
        return not self._is_captured and (str, place) not in self._nullable

    def _form_of(self, values: Sequence[Any], wanted: Paths, place: tuple[Hashable, ...]) -> Any:
        """Going by a sample, for whole records. Once a batch has had none, no later one has."""
        if len(values) < _SAMPLE_STEP**2 or len(place) > 1 or place in self._nullable:
            return None
        if not self._may_stay(place) or (InPlaceReader, place) in self._nullable:
            return None
        step = _SAMPLE_STEP ** (1 + (len(values) > _SAMPLE_STEP**3))
        if (form := form_of(values[::step], wanted, _shape_of_tuples)) is None:
            self._nullable.add((InPlaceReader, place))
        return form

    def _in_place(self, values: Sequence[Any], form: Any) -> InPlaceReader:
        self._arrays += (parts := values.parts if isinstance(values, Joined) else [tuple(values)])
        addresses = list(map(addresses_of, parts))
        return InPlaceReader(np.concatenate(addresses) if parts[1:] else addresses[0], form)

    def _utf8(self, offsets: Any, data: Any, is_ascii: bool, place: Hashable, gap: int = 0) -> Any:
        if is_ascii and (str, place) not in self._nullable:
            return TextReaderOfAscii(offsets, data, gap)
        self._nullable.add((str, place))
        return TextReader(offsets, data, is_ascii, gap)

    def _opaque(self, column: Column, cls: type | None) -> OpaqueReader:
        self.opaque[id(column)] = column
        return OpaqueReader(Fixed(cls), id(column))


def _library_class(cls: type) -> Any:
    """Of a `Built` column. Only groups have no codec, since they never leave compiled code."""
    return CODECS[cls].cls if cls in CODECS else stands_for(cls)(Group)


def _is_none(column: Column) -> bool:
    return column.kind is NoneType or (isinstance(column, Objects) and column.types == {NoneType})


def _fits(value: Any) -> bool:
    if isinstance(value, str):
        return value.encode(errors="ignore").decode() == value
    return bool(-(2**63) <= value < 2**63)


def _class_of(column: Column) -> type | None:
    match column:
        case Objects():
            return next(iter(column.types))
        case Records():
            return column.shape.cls
        case kinds.NumPyRows():
            return np.ndarray if column.array.ndim > 1 else column.array.dtype.type
        case Arrow() if pa.types.is_binary(column.array.type) or pa.types.is_large_binary(
            column.array.type
        ):
            return bytes
        case Arrow() if pa.types.is_decimal(column.array.type):
            return Decimal
        case Arrow() if hasattr(column.array.type, "unit"):
            return _class_of_times(column.array.type)
        case Arrow() if isinstance(column.kind, type):
            return column.kind
    return None


def _class_of_times(kind: Any) -> type | None:
    """In nanoseconds it may be a subclass from pandas, for which only one reader allows."""
    if kind.unit == "ns":
        return dt.datetime if kind == "timestamp[ns]" else None
    if pa.types.is_time(kind):
        return dt.time
    return dt.timedelta if pa.types.is_duration(kind) else dt.datetime


def by_key(values: Sequence[Any], keys: list[Any]) -> Mixed:
    numbers = {key: number for number, key in enumerate(sorted(set(keys), key=repr))}
    choices = np.fromiter(map(numbers.__getitem__, keys), np.int16, len(keys))
    everything = Objects(values)
    return Mixed(choices, [everything.take(np.flatnonzero(choices == n)) for n in numbers.values()])


def _as_records(cls: type, values: Sequence[Any], wanted: Paths) -> Records | None:
    """If they all have the same few fields."""
    keys: Sequence[Any]
    if issubclass(cls, tuple):
        shape = _shape_of_tuples(cls)
        keys = range(len(values[0]))
        if not shape or (cls is tuple and (len(keys) > WIDEST or len(set(map(len, values))) > 1)):
            return None
    elif cls is dict or (cls.__flags__ & IS_PYTHONS and cls not in CODECS and _is_plain(cls)):
        if cls is not dict and (shape := shape_of(cls)) and _have_only(shape.names, values):
            keys = shape.names
        elif shape_of(cls):
            return None
        else:
            keys = tuple(values[0] if cls is dict else vars(values[0]))
            shape, fields = Shape(cls, keys), values if cls is dict else map(vars, values)
            if not 0 < len(keys) <= _WIDEST_RECORD or not _are_text(keys):
                return None
            if not all(map(keys.__eq__, map(tuple, fields))):
                return None
            if cls is dict and wanted == WHOLE and not _are_text(chain.from_iterable(values)):
                return None
    else:
        return None
    getter: Any = itemgetter if issubclass(cls, tuple | dict) else attrgetter
    wants = by_field(wanted, [steps_of_field(shape, at) for at in range(len(keys))])
    stored = [
        Objects(list(map(getter(key), values))) if own else Repeated(None, len(values))
        for key, own in zip(keys, wants, strict=True)
    ]
    return Records(shape, stored, len(values))


def _are_text(keys: Iterable[Any]) -> bool:
    return set(map(type, keys)) == {str}


def _have_only(fields: tuple[str, ...], instances: Sequence[Any]) -> bool:
    """An instance of a dataclass may have been given further attributes."""
    if not type(instances[0]).__dictoffset__:
        return True
    return set(fields).issuperset(chain.from_iterable(map(vars, instances)))


def _shape_of_tuples(cls: Any) -> Shape | None:
    if cls is tuple:
        return Shape(tuple)
    return Shape(Row, cls._names) if Row in cls.__mro__ else shape_of(cls)


def _is_plain(cls: Any) -> bool:
    """Whether all that there is to one of its objects is in its fields."""
    is_own = all(
        each.__flags__ & IS_PYTHONS and each.__module__ != "builtins" for each in cls.__mro__[:-1]
    )
    has_slots = any(vars(each).get("__slots__") for each in cls.__mro__)
    stores = (
        cls.__getattribute__ is object.__getattribute__ and cls.__dictoffset__ and not has_slots
    )
    return is_own and (shape_of(cls) is not None or bool(stores and is_own_name(cls.__module__)))
