"""Arrow's arrays of Python's values, with the maps and nanoseconds that `pyarrow.array` misses."""

import datetime as dt
from itertools import chain
from types import NoneType
from typing import Any

from dryas.columns.arrow import is_lossy, pa, widest_type
from dryas.columns.maps import Pairs
from dryas.columns.nanoseconds import Fine, nanoseconds_of, ticks_of

_TIMES = dt.datetime, dt.time, dt.timedelta


def exact_array(values: Any, kind: Any = None) -> Any:
    if isinstance(values, list) and kind is None and _has_more_than_arrow_sees(values):
        kind = _type_of(values)
    is_fine = kind is not None and is_lossy(kind)
    return pa.array(list(map(_in_ticks, values)) if is_fine else values, kind)


def _has_more_than_arrow_sees(values: list[Any]) -> bool:
    types = set(map(type, values))
    if any(issubclass(each, _TIMES) and each not in _TIMES for each in types):
        return any(map(nanoseconds_of, values))
    if Pairs in types or types.isdisjoint((list, dict)):
        return Pairs in types
    inner = (v.values() if type(v) is dict else v for v in values if type(v) in (list, dict))
    return _has_more_than_arrow_sees(list(chain.from_iterable(inner)))


def _type_of(values: list[Any]) -> Any:
    types, present = set(map(type, values)) - {NoneType}, [v for v in values if v is not None]
    if Pairs in types:
        return widest_type(each.arrow_type for each in present if type(each) is Pairs)
    if types == {list}:
        return pa.list_(_type_of(list(chain.from_iterable(present))))
    if types == {dict}:
        names = dict.fromkeys(chain.from_iterable(present))
        return pa.struct((name, _type_of([each.get(name) for each in present])) for name in names)
    kind = pa.infer_type(present) if present else pa.null()
    if not hasattr(kind, "unit") or not any(map(nanoseconds_of, present)):
        return kind
    if pa.types.is_timestamp(kind):
        return pa.timestamp("ns", kind.tz)
    return pa.time64("ns") if pa.types.is_time(kind) else pa.duration("ns")


def _in_ticks(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _in_ticks(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_in_ticks, value))
    return ticks_of(value) if isinstance(value, Fine) else value
