"""Columns in Arrow's memory, and the uncopied ways between that and NumPy's.

Arrow's own converters import pandas, which takes longer than most queries do.
"""

import datetime as dt
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from itertools import chain, pairwise
from types import NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns import kinds
from dryas.columns.kinds import Coded, Column, Lists, Numbers, NumPyRows, Objects, Repeated, Rows
from dryas.columns.maps import Pairs
from dryas.columns.nanoseconds import with_nanoseconds


class _OnFirstUse:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(import_module(self._module), name))
        return value


pa, pc = _OnFirstUse("pyarrow"), _OnFirstUse("pyarrow.compute")

_NUMPY_TIMES = {"date32[day]": "M8[D]", "timestamp[us]": "M8[us]", "duration[us]": "m8[us]"}


class Arrow(Column):
    """Any Arrow array. Once `opened`, it has no nulls, and is not one of numbers or lists."""

    def __init__(self, array: Any) -> None:
        self.array = array

    @property
    def kind(self) -> Any:
        if pa.types.is_large_string(own := self.array.type):
            return str
        if pa.types.is_date32(own):
            return dt.date
        is_naive = pa.types.is_timestamp(own) and own.unit == "us" and not own.tz
        return dt.datetime if is_naive else own

    def take(self, rows: Rows) -> Column:
        own, types = self.array.type, pa.types
        is_in_words = types.is_primitive(own) or types.is_decimal64(own)
        if is_in_words and own.bit_width in (32, 64) and not self.array.null_count:
            return Arrow(to_arrow(to_numpy(self.array).take(rows), own))  # which starts sooner
        if types.is_dictionary(own) and types.is_decimal64(own.value_type):
            values = self.array.dictionary
            if len(rows) < len(values) and not self.array.null_count:  # so it need not be kept
                return Arrow(values).take(to_numpy(self.array.indices).take(rows))
        return Arrow(pc.take(self.array, to_arrow(rows), boundscheck=False))

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        starts = range(0, len(self), kinds.ROWS_AT_A_TIME)
        return chain.from_iterable(
            _listed(self.array.slice(i, kinds.ROWS_AT_A_TIME)) for i in starts
        )


def _listed(array: Any) -> Any:
    """NumPy makes dates many times as quickly, but gives an int where Arrow would raise."""
    if str(array.type) == "time64[us]" and not array.null_count:
        return list(map(dt.datetime.time, _listed(array.view(pa.timestamp("us")))))
    if (dtype := _NUMPY_TIMES.get(str(array.type))) and not array.null_count:
        values = to_numpy(array).astype(dtype).tolist()
        if {int, NoneType}.isdisjoint(map(type, values)):
            return values
    return python_values(array)


def is_lossy(kind: Any) -> bool:
    """Whether Arrow's own conversions may lose something of this type: a map, or nanoseconds."""
    return "[ns" in (name := str(kind)) or "map<" in name


def decoded_type(kind: Any) -> Any:
    """That of a dictionary's values; any other as it is."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def widest_type(kinds: Iterable[Any]) -> Any:
    """One that holds the values of all. Raises `pyarrow.ArrowException` if there is none."""
    schemas = [pa.schema([("", each)]) for each in dict.fromkeys(kinds)]
    return pa.unify_schemas(schemas, promote_options="permissive").field(0).type


def python_values(array: Any) -> Any:
    """As `to_pylist`, but with `Pairs` for a map, and with nanoseconds even without pandas."""
    kind, types = array.type, pa.types
    if not len(array) or not is_lossy(kind):
        return array.to_pylist()
    if types.is_dictionary(kind):
        return python_values(array.dictionary_decode())
    if array.null_count:
        present = iter(python_values(array.drop_null()))
        return [None if is_null else next(present) for is_null in array.is_null().to_pylist()]
    if types.is_struct(kind):
        rows = zip(*map(python_values, array.flatten()), strict=True)
        names = [each.name for each in kind]
        return [dict(zip(names, row, strict=True)) for row in rows]
    if types.is_map(kind):
        borders = to_numpy(array.offsets)
        keys, items = map(python_values, array.values[borders[0] : borders[-1]].flatten())
        maps = list(map(Pairs, _runs(list(zip(keys, items, strict=True)), borders - borders[0])))
        for each in maps:
            each.arrow_type = kind
        return maps
    if hasattr(array, "value_lengths"):
        borders = kinds.offsets_of(to_numpy(array.value_lengths()))
        return _runs(python_values(array.flatten()), borders)
    return _in_nanoseconds(array) if hasattr(kind, "unit") else array.to_pylist()


def _runs(items: list[Any], borders: NDArray[Any]) -> list[list[Any]]:
    return [items[start:stop] for start, stop in pairwise(borders.tolist())]


def _in_nanoseconds(array: Any) -> Any:
    """Arrow gives pandas' classes if it can, but with pandas it rounds a time of day."""
    if pa.types.is_time(kind := array.type):
        coarse = pa.time64("us")
    else:
        with suppress(ValueError):
            return array.to_pylist()
        coarse = pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else pa.duration("us")
    micros, nanos = np.divmod(to_numpy(array), 1000)
    return list(map(with_nanoseconds, _listed(to_arrow(micros, coarse)), nanos.tolist()))


def opened(array: Any) -> Column:
    """The array's values, in the kind of column that operations expect for their Python type."""
    kind, types = array.type, pa.types
    if types.is_null(kind):
        return Repeated(None, len(array))
    if array.null_count:
        return kinds.with_nones(to_numpy(array.is_null()), opened(array.drop_null()))
    if types.is_boolean(kind):
        return Numbers(to_numpy(array))
    if types.is_floating(kind):
        return Numbers(to_numpy(array).astype(np.float64, copy=False))
    if types.is_integer(kind):
        values = to_numpy(array)
        if values.dtype == np.uint64 and values.max(initial=0) >= 2**63:
            return Objects(values.tolist())
        return Numbers(values.astype(np.int64, copy=False))
    if types.is_dictionary(kind):
        return Coded(to_numpy(array.indices), opened(array.dictionary))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return Lists(
            kinds.offsets_of(to_numpy(pc.list_value_length(array))), opened(array.flatten())
        )
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        # Arrow's case mappings misread an array whose first string does not start its buffer.
        return Arrow(text_of(*text_buffers(array.cast(pa.large_string()))))
    if types.is_timestamp(kind) and kind.unit in ("s", "ms"):
        return Arrow(array.cast(pa.timestamp("us", kind.tz)))
    return Arrow(array)


def as_numbers(column: Column) -> NDArray[Any] | None:
    """Real numbers that compare as the column's values do, if it has them in an array."""
    if isinstance(column, Numbers | NumPyRows) and column.array.ndim == 1:
        return column.array if column.array.dtype.kind in "biuf" else None
    if isinstance(column, Arrow) and column.kind in (dt.date, dt.datetime):
        return to_numpy(column.array)
    return None


def to_numpy(array: Any) -> NDArray[Any]:
    """An array without nulls; dates and times as their counts of ticks."""
    if pa.types.is_boolean(array.type):
        bits = np.frombuffer(array.buffers()[1] or b"", np.uint8)
        flags = np.unpackbits(bits, count=array.offset + len(array), bitorder="little")
        return flags[array.offset :].view(bool)
    is_float, is_unsigned = pa.types.is_floating, pa.types.is_unsigned_integer
    letter = "f" if is_float(array.type) else "u" if is_unsigned(array.type) else "i"
    return _buffer(array, f"{letter}{array.type.byte_width}", len(array))


def to_arrow(values: NDArray[Any], arrow_type: Any = None) -> Any:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffers = [None, pa.py_buffer(np.ascontiguousarray(data))]
    arrow_type = arrow_type or pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(arrow_type, len(values), buffers)


def text_buffers(text: Any) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    """Of a `large_string` array: string i is the UTF-8 in `data[offsets[i]:offsets[i + 1]]`."""
    if not len(text):
        return np.zeros(1, np.int64), np.zeros(0, np.uint8)
    offsets = _buffer(text, "i8", len(text) + 1)
    data = np.frombuffer(text.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), data


def text_of(offsets: NDArray[np.int64], data: Any) -> Any:
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_string(), len(offsets) - 1, buffers)


def encoded(strings: Any) -> Any:
    """Python's strings as an array. A lone surrogate raises `UnicodeEncodeError`."""
    whole = "".join(strings)
    lengths = map(len, strings if whole.isascii() else map(str.encode, strings))
    return text_of(kinds.offsets_of(np.fromiter(lengths, np.int64, len(strings))), whole.encode())


def scalar(text: str) -> Any:
    return encoded([text])[0]


def nulled(array: Any, is_null: Any) -> Any:
    """With nulls where an array of flags is true."""
    return pc.if_else(is_null, pa.nulls(1, array.type)[0], array)


def _buffer(array: Any, dtype: str, count: int) -> NDArray[Any]:
    if not count:
        return np.zeros(0, dtype)
    start = array.offset * np.dtype(dtype).itemsize
    return np.frombuffer(array.buffers()[1], dtype, count, start)
