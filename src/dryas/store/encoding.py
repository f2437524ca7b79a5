"""Records as one Arrow array with a form, and back again with their Python types."""

import dataclasses
import datetime as dt
import math
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from dryas.columns.arrow import Arrow, opened, pa, pc, to_arrow, to_numpy, widest_type
from dryas.columns.batches import SizedBatch, column_of
from dryas.columns.exact_arrays import exact_array
from dryas.columns.kinds import Column, Lists, Numbers, NumPyRows, Objects, offsets_of, with_nones
from dryas.columns.maps import Pairs
from dryas.columns.records import Records, Shape
from dryas.columns.row import Row
from dryas.formats.names import numbered
from dryas.formats.to_table import named_fields
from dryas.store.forms import RECORD_KINDS, Form, UnfitError, form_of_type, kind_of, merged

_SCALARS = (bool, int, float, str, bytes, dt.date, dt.time, dt.datetime, dt.timedelta, Decimal)
_TIMES = dt.datetime, dt.time, dt.timedelta  # whose subclasses may have nanoseconds
_KINDS: dict[type, str] = {Row: "row", dict: "dict", tuple: "tuple"}
_CLASSES = {"row": Row, "object": Row, "dict": dict, "tuple": tuple}

Encoded: TypeAlias = tuple[Form, Any]  # with an Arrow array


def encode(batches: Iterable[SizedBatch]) -> Encoded:
    """Raises `UnfitError`."""
    try:
        forms, arrays = zip(*(_column(column_of(batch)) for batch in batches), strict=True)
        form, common = reduce(merged, forms), common_type(each.type for each in arrays)
        return form, pa.concat_arrays([widened(each, common) for each in arrays])
    except (pa.ArrowException, OverflowError, UnicodeError, RecursionError) as error:
        raise UnfitError(f"a value that it refuses ({error})") from None


def common_type(types: Iterable[Any]) -> Any:
    try:
        return widest_type([pa.null(), *types])
    except pa.ArrowException as error:
        raise UnfitError(f"two types in one place ({error})") from None


def widened(array: Any, wanted: Any) -> Any:
    """Arrow's own cast miscounts the items of a list that holds only nulls."""
    if array.type == wanted:
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), wanted)
    mask = array.is_null() if array.null_count else None
    if pa.types.is_struct(wanted):
        fields = [widened(array.field(each.name), each.type) for each in wanted]
        return pa.StructArray.from_arrays(fields, fields=list(wanted), mask=mask)
    if pa.types.is_large_list(wanted):
        offsets = to_arrow(offsets_of(to_numpy(pc.list_value_length(array).fill_null(0))))
        items = widened(array.flatten(), wanted.value_type)
        return pa.LargeListArray.from_arrays(offsets, items, wanted, mask=mask)
    return array.cast(wanted, safe=False)


def decode(form: Form, array: Any) -> Column:
    kind, inner = kind_of(form)
    if inner is None or pa.types.is_null(array.type):
        return opened(array)
    if array.null_count:
        return with_nones(to_numpy(array.is_null()), decode(form, array.drop_null()))
    if kind in RECORD_KINDS:
        shape = Shape(_CLASSES[kind], () if kind == "tuple" else tuple(dict(inner)))
        return Records(shape, list(map(decode, dict(inner).values(), array.flatten())), len(array))
    if kind == "numpy":
        return NumPyRows(to_numpy(array))
    lengths = to_numpy(pc.list_value_length(array))
    if kind == "list":
        return Lists(offsets_of(lengths), decode(inner, array.flatten()))
    rows, width = to_numpy(array.flatten()).reshape(-1, *inner[1]), math.prod(inner[1])
    if len(array) and (lengths == lengths[0]).all():
        return NumPyRows(rows.reshape(len(array), lengths[0] // width, *inner[1]))
    return Objects(np.split(rows, offsets_of(lengths)[1:-1] // width)[: len(array)])


def of_arrow(array: Any) -> Encoded:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    return form_of_type(array.type), array


def _column(column: Column) -> Encoded:
    if isinstance(column, Numbers | Arrow):
        return of_arrow(to_arrow(column.array) if isinstance(column, Numbers) else column.array)
    if isinstance(column, NumPyRows):
        return _numpy(column.array, None)
    if isinstance(column, Records) and column.shape.cls is not list:
        fields = list(map(_column, column.stored))
        return _records(column.shape.cls, column.shape.names, fields)
    return _values(list(column))


def _values(values: Sequence[Any]) -> Encoded:
    types = {Row if issubclass(each, Row) else each for each in set(map(type, values))}
    types = {next((c for c in _TIMES if issubclass(each, c)), each) for each in types}
    types = {list if each is Pairs else each for each in types}
    if types <= {type(None)}:
        return "none", pa.nulls(len(values))
    if type(None) in types:
        is_null = np.array([value is None for value in values])
        form, present = _values([value for value in values if value is not None])
        return form, present.take(pa.array(np.cumsum(~is_null) - 1, mask=is_null))
    if len(types) > 1:
        raise UnfitError(f"{' and '.join(sorted(each.__name__ for each in types))} in one place")
    cls = types.pop()
    if cls in _SCALARS:
        if len({getattr(value, "tzinfo", None) for value in values}) > 1 or (
            cls is dt.time and values[0].tzinfo
        ):
            raise UnfitError("these time zones")
        if cls is Decimal and not all(map(Decimal.is_finite, values)):
            raise UnfitError("a Decimal that is not finite")
        return of_arrow(exact_array(list(values)))
    if cls is list:
        form, items = _values([item for value in values for item in value])
        return {"list": form}, _lists(list(map(len, values)), items)
    if issubclass(cls, np.generic):
        return _numpy(np.array(values), None)
    if cls is np.ndarray and all(value.ndim for value in values):
        if len({(value.dtype, value.shape[1:]) for value in values}) > 1:
            raise UnfitError("arrays of different types or widths in one place")
        return _numpy(np.concatenate(values), [value.size for value in values])
    if cls in _KINDS or dataclasses.is_dataclass(cls) or hasattr(cls, "_fields"):
        rows = [dict(enumerate(v)) if cls is tuple else named_fields(v) or {} for v in values]
        if len(set(map(tuple, rows))) > 1:
            raise UnfitError("records with different fields in one place")
        fields = [_values([row[name] for row in rows]) for name in rows[0]]
        return _records(cls, tuple(rows[0]), fields)
    raise UnfitError(f"a value of type {cls.__name__}")


def _records(cls: type, names: Sequence[Any], fields: Sequence[Encoded]) -> Encoded:
    names = numbered(len(fields)) if cls is tuple else names
    if not fields or set(map(type, names)) != {str} or len(set(names)) < len(names):
        raise UnfitError("a record whose fields are not named, each once, by strings")
    forms, arrays = zip(*fields, strict=True)
    form = {_KINDS.get(cls, "object"): list(map(list, zip(names, forms, strict=True)))}
    return form, pa.StructArray.from_arrays(arrays, names)


def _numpy(array: Any, sizes: list[int] | None) -> Encoded:
    """A record is a row of the array; or with `sizes`, a run of rows with so many elements."""
    if array.dtype.kind not in "biuf" or array.itemsize > 8 or 0 in array.shape[1:]:
        raise UnfitError(f"NumPy's {array.dtype} of shape {array.shape}")
    name, flat = array.dtype.name, to_arrow(array.astype(array.dtype.name, copy=False).ravel())
    if sizes is not None:
        return {"array": [name, list(array.shape[1:])]}, _lists(sizes, flat)
    if array.ndim == 1:
        return {"numpy": name}, flat
    lengths = np.full(len(array), array[0].size)
    return {"array": [name, list(array.shape[2:])]}, _lists(lengths, flat)


def _lists(lengths: Any, items: Any) -> Any:
    return pa.LargeListArray.from_arrays(to_arrow(offsets_of(np.asarray(lengths))), items)
