"""Finds where each of many keys stands among distinct ones, as a dict would.

Keys of one type are looked up by a 64-bit digest. Where that loses bits, each find is then checked.
"""

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dryas.columns.arrow import Arrow, as_numbers, pc, text_buffers, to_numpy
from dryas.columns.concat import spread
from dryas.columns.distinct import as_words, canonical, distinct, float_labels
from dryas.columns.kinds import Column, Mixed, Numbers, Rows
from dryas.columns.large import frozen, kernels
from dryas.columns.records import Records
from dryas.columns.sort_order import sort_unsigned

_ODD = np.int64(0x2545F4914F6CDD1D)


class KeyIndex:
    def __init__(self, keys: Column) -> None:
        self._keys = spread(keys)
        self._layout, self._fields = _flattened(self._keys)

    def positions_of(self, keys: Column) -> Rows:
        """−1 for a key that is None, or that is not there."""
        if isinstance(keys := spread(keys), Mixed):
            return keys.by_part(self.positions_of, np.intp)
        if self._without_none is not None:
            rows, typed = self._without_none
            return rows.take(typed.positions_of(keys))
        layout, fields = _flattened(keys)
        if layout is not None and layout == self._layout and len(self._keys):
            if len(fields) == 1 and isinstance(fields[0], np.ndarray):
                return self._table.positions_of(fields[0])
            if kernels.for_values(32 * len(keys)) and self._table.is_sound:
                return self._checked(self._table.positions_of(_digests(fields)), fields)
        codes, firsts = distinct(keys)
        find = self._by_key.get
        return np.array([find(canonical(key), -1) for key in keys.take(firsts)], np.intp)[codes]

    def _checked(self, positions: Rows, fields: list[Any]) -> Rows:
        rows = np.maximum(positions, 0)
        for own, wanted in zip(self._fields, fields, strict=True):
            if isinstance(own, np.ndarray):
                positions[own.take(rows) != wanted] = -1
            else:
                positions[to_numpy(pc.not_equal(own.take(rows).array, wanted.array))] = -1
        return positions

    @cached_property
    def _without_none(self) -> "tuple[Rows, KeyIndex] | None":
        """For keys of one type beside None: their rows and then −1, and their own index."""
        if isinstance(keys := self._keys, Mixed):
            typed = [i for i, p in enumerate(keys.parts) if len(p) and p.kind is not type(None)]
            if len(typed) == 1:
                return np.append(keys.rows_of(typed[0]), -1), KeyIndex(keys.parts[typed[0]])
        return None

    @cached_property
    def _table(self) -> "_IntegerIndex":
        return _IntegerIndex(_digests(self._fields))

    @cached_property
    def _by_key(self) -> dict[Any, int]:
        numbered = enumerate(map(canonical, self._keys))
        return {key: number for number, key in numbered if key is not None}


class _IntegerIndex:
    """Of integers: an array where they are dense, and otherwise a hash table or a sorted list."""

    def __init__(self, integers: NDArray[np.int64]) -> None:
        self._integers = integers

    @cached_property
    def is_sound(self) -> bool:
        """Whether no two keys share a digest."""
        ordered = sort_unsigned(self._integers.astype(np.uint64))
        return bool((ordered[1:] != ordered[:-1]).all())

    def positions_of(self, wanted: NDArray[np.int64]) -> Rows:
        if self._dense is not None:
            least, table = self._dense
            slots = np.minimum((wanted - least).view(np.uint64), len(table) - 1)
            return table.take(slots.view(np.intp)).astype(np.intp)  # type: ignore[no-any-return]
        if compiled := kernels.for_values(8 * len(wanted)):
            return self._looked_up(compiled, frozen(wanted))
        ordered, positions = self._ordered
        places = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
        return np.where(ordered[places] == wanted, positions[places], -1)

    def _looked_up(self, compiled: Any, wanted: NDArray[np.int64]) -> Rows:
        """A key that is not there costs the table more than one that is, so most are sifted out."""
        sample = frozen(wanted[:: len(wanted) // 256 + 1])
        if 2 * np.count_nonzero(compiled.look_up(self._hashed, sample) >= 0) >= len(sample):
            return np.asarray(compiled.look_up(self._hashed, wanted))
        rows, positions = compiled.sifted(self._sieve, wanted), np.full(len(wanted), -1)
        positions[rows] = compiled.look_up(self._hashed, frozen(wanted.take(rows)))
        return positions

    @cached_property
    def _sieve(self) -> Any:
        from dryas.kernels.tallies import sieve_of

        return frozen(sieve_of(frozen(self._integers)))

    @cached_property
    def _dense(self) -> tuple[int, Any] | None:
        least = int(self._integers.min())
        if (span := int(self._integers.max()) - least + 1) > 8 * len(self._integers):
            return None
        table = np.full(span + 1, -1, np.int32)  # the last is for all keys out of range
        table[self._integers - least] = np.arange(len(self._integers))
        return least, table

    @cached_property
    def _hashed(self) -> Any:
        from dryas.kernels.tallies import hash_table

        return frozen(hash_table(frozen(self._integers)))

    @cached_property
    def _ordered(self) -> tuple[Any, Rows]:
        positions = np.argsort(self._integers)
        return self._integers[positions], positions


def _flattened(keys: Column) -> tuple[Hashable, list[Any]]:
    """The keys' types, and their fields as int64 or as text. No types, if a field is neither."""
    keys = spread(keys)
    if isinstance(keys, Records) and issubclass(keys.shape.cls, tuple) and keys.width:
        layouts, nested = zip(*map(_flattened, keys.fields), strict=True)
        return None if None in layouts else layouts, [each for fields in nested for each in fields]
    if isinstance(keys, Numbers) and keys.kind is float:
        return float, [float_labels(keys.array)]
    if (numbers := as_numbers(keys)) is not None and np.can_cast(numbers.dtype, np.int64):
        return keys.kind if isinstance(keys, Arrow) else int, [numbers.astype(np.int64, copy=False)]
    return (str, [keys]) if isinstance(keys, Arrow) and keys.kind is str else (None, [])


def _digests(fields: list[Any]) -> NDArray[np.int64]:
    digests, *others = (f if isinstance(f, np.ndarray) else _digests_of_text(f) for f in fields)
    for other in others:
        digests = (digests ^ digests >> 29) * _ODD + other
    return digests


def _digests_of_text(text: Arrow) -> Any:
    from dryas.kernels.tallies import digest_strings

    offsets, data = text_buffers(text.array)
    return digest_strings(frozen(offsets), as_words(data))
