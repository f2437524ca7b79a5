"""A hash of keys that every process agrees on."""

import dataclasses
import datetime as dt
import sys
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, pa, text_buffers
from dryas.columns.kinds import Coded, Column, Numbers, Rows
from dryas.columns.large import frozen, kernels
from dryas.columns.ordering import stable_argsort
from dryas.columns.records import Records

_MASK = 2**64 - 1
_EPOCH = dt.datetime(1970, 1, 1)


def stable_hash(key: Any) -> int:
    """64 well-mixed bits, equal for equal keys, and the same under any `PYTHONHASHSEED`."""
    return _mixed(_fingerprint(key) & _MASK)  # type: ignore[no-any-return]


def stable_hashes(keys: Column) -> NDArray[np.uint64]:
    """`stable_hash` of each key."""
    return _mixed(_fingerprints(keys))  # type: ignore[no-any-return]


def consumer_of(hashed: Any, consumers: int) -> Any:
    """Each consumer has one range of hashes, so their order is the same for any number of them."""
    return (hashed >> 32) * consumers >> 32


def rows_by_consumer(hashes: NDArray[np.uint64], consumers: int) -> dict[int, Rows]:
    return rows_by_index(consumer_of(hashes, consumers))


def rows_by_index(indices: NDArray[Any]) -> dict[int, Rows]:
    order, counts = stable_argsort(indices.view(np.uint64)), np.bincount(indices.view(np.int64))
    ends = np.cumsum(counts)
    return {int(to): order[ends[to] - counts[to] : ends[to]] for to in np.flatnonzero(counts)}


def _mixed(bits: Any) -> Any:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK  # SplitMix64's finalizer
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
    return bits ^ bits >> 31


def _fingerprints(keys: Column) -> NDArray[np.uint64]:
    if isinstance(keys, Numbers) and keys.kind is not float:
        values = keys.array.astype(np.int64, copy=False)
        if -sys.hash_info.modulus < values.min() and values.max() < sys.hash_info.modulus:
            return np.where(values == -1, -2, values).view(np.uint64)  # as Python's hash has it
    if isinstance(keys, Arrow) and keys.kind is str:
        if compiled := kernels.for_values(4 * len(keys)):
            offsets, data = text_buffers(keys.array)
            return np.asarray(compiled.crc32_of_strings(frozen(offsets), frozen(data)))
        encoded = keys.array.view(pa.large_binary()).to_pylist()
        return np.fromiter(map(crc32, encoded), np.uint64, len(keys))
    if isinstance(keys, Coded) and len(keys.values) < len(keys):
        return _fingerprints(keys.values).take(keys.codes)
    if isinstance(keys, Records) and issubclass(keys.shape.cls, tuple):
        combined = np.full(len(keys), keys.width, np.uint64)
        for field in keys.fields:
            combined = combined * 1_000_003 + stable_hashes(field)
        return combined
    return np.array([_fingerprint(key) & _MASK for key in keys], np.uint64)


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
