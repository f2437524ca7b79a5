"""Keys: a hash that every process agrees on, and one stand-in for all the NaNs."""

import dataclasses
import datetime as dt
import math
from collections.abc import Hashable
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any
from zlib import crc32

import numpy as np

_MASK = 2**64 - 1
_EPOCH = dt.datetime(1970, 1, 1)
_NEVER_NAN = frozenset({str, int, bytes, bool, type(None)})


def stable_hash(key: Any) -> int:
    """64 well-mixed bits, equal for equal keys, and the same under any `PYTHONHASHSEED`."""
    bits = _fingerprint(key) & _MASK
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK  # SplitMix64's finalizer
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
    return bits ^ bits >> 31


def canonical(key: Any) -> Hashable:
    """The key with each NaN replaced by one object, which a dict then finds by identity."""
    if type(key) in _NEVER_NAN:
        return key  # type: ignore[no-any-return]
    if isinstance(key, tuple):
        items = tuple(map(canonical, key))
        unchanged = all(new is old for new, old in zip(items, key, strict=True))
        return key if unchanged else tuple.__new__(type(key), items)
    return math.nan if isinstance(key, Number | np.generic) and key != key else key


def _fingerprint(key: Any) -> int:
    if isinstance(key, str):
        return crc32(key.encode("utf-8", "surrogatepass"))
    if isinstance(key, np.datetime64 | np.timedelta64):
        return _fingerprint_of_numpy_time(key)
    if isinstance(key, int | float | Number | np.bool_):
        # Python's own hash of a number is unsalted, and the same for 1, 1.0, True and Decimal(1).
        return hash(key) if key == key else 0
    if isinstance(key, tuple):
        combined = len(key)
        for item in key:
            combined = (combined * 1_000_003 + stable_hash(item)) & _MASK
        return combined
    if key is None:
        return 0x4E6F6E65
    if isinstance(key, bytes):
        return crc32(key)
    if isinstance(key, frozenset):
        return sum(map(stable_hash, key))
    return _fingerprint_of_object(key)


def _fingerprint_of_object(key: Any) -> int:
    hash(key)  # raises Python's own error for a list or a dict
    if isinstance(key, dt.datetime):
        return _fingerprint(key.replace(tzinfo=None) - _EPOCH - (key.utcoffset() or dt.timedelta()))
    if isinstance(key, dt.date):
        return _fingerprint(key - _EPOCH.date())
    if isinstance(key, dt.timedelta):
        return (key.days * 86_400 + key.seconds) * 10**6 + key.microseconds
    if isinstance(key, Enum):
        return _fingerprint(key.name)
    if isinstance(key, PurePath):
        return _fingerprint(key.parts)
    if isinstance(key, type | FunctionType | BuiltinFunctionType):
        return _fingerprint(key.__qualname__)
    if not any("__eq__" in vars(base) for base in type(key).__mro__[:-1]):
        raise TypeError(
            f"a {type(key).__name__} equals only itself, so its copies on other workers would not "
            "match; use one of its fields as the key, or give the class __eq__ and __hash__"
        )
    if type(key).__module__ == "uuid":
        return hash(key)
    if dataclasses.is_dataclass(key) and _has_generated_equality(key):
        fields = [each for each in dataclasses.fields(key) if each.compare and each.hash is None]
        return _fingerprint(tuple(getattr(key, each.name) for each in fields))
    return 0  # its own hash may be salted; sending all such keys to one place is always right


def _has_generated_equality(key: Any) -> bool:
    code = getattr(type(key).__eq__, "__code__", None)
    return code is not None and code.co_filename == "<string>"


def _fingerprint_of_numpy_time(key: Any) -> int:
    """As the `datetime` or `timedelta` that it equals."""
    if np.isnat(key):
        return 0
    return int(key.astype(f"{key.dtype.kind}8[us]").astype(np.int64))
