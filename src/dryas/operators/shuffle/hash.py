"""A hash of keys that every process agrees on."""

import dataclasses
import datetime as dt
import sys
from contextlib import suppress
from enum import Enum
from itertools import pairwise
from numbers import Number
from pathlib import PurePath
from types import BuiltinFunctionType, FunctionType
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, pa, text_buffers, to_numpy
from dryas.columns.from_python import lift_keys
from dryas.columns.kinds import Coded, Column, Mixed, Numbers, NumPyRows, Objects, Repeated, Rows
from dryas.columns.large import frozen, kernels
from dryas.columns.records import Records, equals_only_itself, is_generated
from dryas.columns.sort_order import stable_argsort

_FEWEST_LIFTED = 32
_MASK = 2**64 - 1
_MODULUS = sys.hash_info.modulus
_EPOCH = dt.datetime(1970, 1, 1)


def stable_hash(key: Any) -> int:
    """64 well-mixed bits, equal for equal keys, and the same under any `PYTHONHASHSEED`."""
    return _mixed(_fingerprint(key) & _MASK)  # type: ignore[no-any-return]


def stable_hashes(keys: Column) -> NDArray[np.uint64]:
    """`stable_hash` of each key."""
    return _mixed(_fingerprints(keys))  # type: ignore[no-any-return]


def rows_by_consumer(hashes: NDArray[np.uint64], consumers: int) -> dict[int, Rows]:
    return rows_by_index(consumers_of(hashes, consumers))


def consumers_of(hashes: NDArray[np.uint64], consumers: int) -> NDArray[np.int64]:
    """Each consumer has one range of hashes, so their order is the same for any number of them."""
    return ((hashes >> 32) * consumers >> 32).view(np.int64)


def rows_by_index(indices: NDArray[Any]) -> dict[int, Rows]:
    order, counts = stable_argsort(indices.view(np.uint64)), np.bincount(indices.view(np.int64))
    filled = np.flatnonzero(counts)
    spans = pairwise([0, *np.cumsum(counts[filled]).tolist()])
    return {to: order[a:b] for to, (a, b) in zip(filled.tolist(), spans, strict=True)}


def _mixed(bits: Any) -> Any:
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & _MASK  # SplitMix64's finalizer
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & _MASK
    return bits ^ bits >> 31


def _fingerprints(keys: Column) -> NDArray[np.uint64]:
    if isinstance(keys, Objects) and len(keys) >= _FEWEST_LIFTED:
        keys = lift_keys(keys.values)
    if isinstance(keys, Objects) and keys.types == {str}:
        with suppress(UnicodeEncodeError):
            return np.fromiter(map(crc32, map(str.encode, keys.values)), np.uint64, len(keys))
    if isinstance(keys, Numbers | NumPyRows) and keys.array.ndim == 1:
        if np.can_cast(keys.array.dtype, np.int64):
            return _hashes_of_integers(keys.array.astype(np.int64, copy=False))
        if keys.array.dtype.kind == "f" and keys.array.itemsize <= 8:
            return _hashes_of_floats(keys.array.astype(np.float64, copy=False))
    if isinstance(keys, Arrow) and keys.kind in (dt.date, dt.datetime):
        tick = 86_400 * 10**6 if keys.kind is dt.date else 1
        return (to_numpy(keys.array).astype(np.int64) * tick).view(np.uint64)
    if isinstance(keys, Mixed):
        return keys.by_part(_fingerprints, np.uint64)
    if isinstance(keys, Repeated):
        return np.full(len(keys), _fingerprint(keys.value) & _MASK, np.uint64)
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


def _hashes_of_integers(values: NDArray[np.int64]) -> NDArray[np.uint64]:
    """Python's `hash`: the remainder modulo 2**61 − 1, with the number's sign, but never −1."""
    least = values.min(initial=0)
    if least <= -_MODULUS or values.max(initial=0) >= _MODULUS:
        values = np.fmod(values, _MODULUS)
    return (np.where(values == -1, -2, values) if least < 0 else values).view(np.uint64)


def _hashes_of_floats(values: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Modulo 2**61 − 1, to multiply by a power of two is to rotate 61 bits."""
    is_finite = np.isfinite(values)
    fractions, exponents = np.frexp(np.where(is_finite, np.abs(values), 0))
    digits = (fractions * 2.0**53).astype(np.uint64)
    turn = ((exponents - 53) % 61).astype(np.uint64)
    hashes = (digits << turn & _MODULUS | digits >> 61 - turn).view(np.int64)
    hashes[np.isinf(values)] = sys.hash_info.inf
    return _hashes_of_integers(np.where(values < 0, -hashes, hashes))


def _fingerprint(key: Any) -> int:
    if isinstance(key, str):
        return crc32(key.encode("utf-8", "surrogatepass"))
    if isinstance(key, np.datetime64 | np.timedelta64):  # as the Python value that it equals
        return 0 if np.isnat(key) else int(key.astype(f"{key.dtype.kind}8[us]").astype(np.int64))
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
    if equals_only_itself(type(key)):
        raise TypeError(
            f"a {type(key).__name__} equals only itself, so its copies on other workers would not "
            "match; use one of its fields as the key, or give the class __eq__ and __hash__"
        )
    if type(key).__module__ == "uuid":
        return hash(key)
    if dataclasses.is_dataclass(key) and is_generated(type(key).__eq__):
        fields = [each for each in dataclasses.fields(key) if each.compare and each.hash is None]
        return _fingerprint(tuple(getattr(key, each.name) for each in fields))
    return 0  # its own hash may be salted; sending all such keys to one place is always right
