"""Tuples. One of a length known while compiling lives in registers; any other is a `LongTuple`."""

from __future__ import annotations

import operator
from typing import Any

from dryas.columns.row import Row, row_type
from dryas.compiler import ir
from dryas.compiler.library.equality import combined, same
from dryas.compiler.library.lists import List, Listed, new_list
from dryas.compiler.library.sequences import Forward, Indexed, are_equal, compared, position
from dryas.compiler.lowering.builder import Builder
from dryas.compiler.lowering.lengths import likely_length
from dryas.compiler.lowering.operators import advance
from dryas.compiler.lowering.primitives import (
    accumulated,
    each,
    first,
    folded,
    give_up,
    is_known,
    select,
    unsupported,
)
from dryas.compiler.lowering.records import (
    count_of,
    field_of,
    is_struct,
    joined,
    name_values,
    names_of,
    repeated,
    values_of,
)
from dryas.compiler.lowering.traps import BAD_ARGUMENTS
from dryas.compiler.registry import (
    Immutable,
    implements,
    intrinsic,
    methods_of,
    stands_for,
    travels_by_value,
)
from dryas.compiler.types import Struct, Value, struct

_MISCOUNTED = "it makes a tuple of the rest of an iterator"

positions = folded(lambda count: tuple(range(count)))


class _Picked(Immutable, Indexed):
    """A tuple in registers, for positions that vary."""

    __counts__ = "values"

    values: Any

    @property
    def length(self) -> Any:
        return count_of(self.values)

    def at(self, index: int) -> Any:
        if not count_of(self.values):
            raise IndexError
        return picked(self.values, index)


def picked(values: Any, index: int) -> Any:
    """`values[index]`, for an index that is within them."""
    return accumulated(_pick, (values[0], index), values[1:])[0]


def _pick(so_far: Any, value: Any) -> Any:
    return select(so_far[1] == 1, value, so_far[0]), so_far[1] - 1


def indexed(items: Any) -> Any:
    """Of any tuple."""
    return items.items if isinstance(items, LongTuple) else _Picked(values_of(items))


class _AnyTuple:
    def __iter__(self) -> Any:
        return iter(indexed(self))

    def __reversed__(self) -> Any:
        return reversed(indexed(self))

    def index(self, *arguments: Any) -> Any:
        return indexed(self).index(*arguments)

    def count(self, wanted: Any, /) -> Any:
        return indexed(self).count(wanted)

    def __add__(self, other: Any) -> Any:
        if not isinstance(other, tuple):
            return NotImplemented
        if is_struct(self) and is_struct(other) and count_of(self) + count_of(other) <= 8:
            return joined(self, other)
        return LongTuple(new_list(self) + new_list(other))

    def __mul__(self, count: int) -> Any:
        return LongTuple(new_list(self) * count)

    __rmul__ = __mul__

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, tuple):
            return NotImplemented
        if is_struct(self) and is_struct(other):
            return count_of(self) == count_of(other) and first(_unless_same, self, other) is None
        return are_equal(indexed(self), indexed(other))

    def __lt__(self, other: Any) -> Any:
        return _compared(operator.lt, self, other)

    def __le__(self, other: Any) -> Any:
        return _compared(operator.le, self, other)

    def __gt__(self, other: Any) -> Any:
        return _compared(operator.gt, self, other)

    def __ge__(self, other: Any) -> Any:
        return _compared(operator.ge, self, other)


def _unless_same(a: Any, b: Any) -> bool | None:
    return None if same(a, b) else False


def _compared(comparison: Any, a: Any, b: Any) -> Any:
    if not isinstance(b, tuple):
        return NotImplemented
    if not (is_struct(a) and is_struct(b)):
        return compared(comparison, indexed(a), indexed(b))
    verdict = first(lambda x, y: None if same(x, y) else comparison(x, y), a, b)
    return comparison(count_of(a), count_of(b)) if verdict is None else verdict


@methods_of(tuple)
class Tuple(_AnyTuple):
    def __len__(self) -> Any:
        return count_of(self)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, str):
            unsupported("")
        if (found := field_of(self, index)) is not NotImplemented:
            return found
        if isinstance(index, slice):
            return LongTuple(new_list(self).sliced(index))
        return indexed(self).at(position(index, count_of(self)))

    def __contains__(self, wanted: Any) -> bool:
        return accumulated(_or_same, (False, wanted), self)[0]

    def __hash__(self) -> Any:
        return accumulated(combined, 0, self)


def _or_same(so_far: Any, item: Any) -> Any:
    return so_far[0] | same(item, so_far[1]), so_far[1]


@intrinsic(splits=False)
def as_dict(b: Builder, values: Value, names: Value | None = None) -> Value:
    """Of a tuple in registers. The names are those of its fields, unless they are given."""
    pairs = zip(names.items if names else name_values(b, values), values.items)
    return b.apply(ir.Op.DICT, *(one for pair in pairs for one in pair))


@intrinsic(splits=False, keywords=True)
def _with_columns(b: Builder, names: tuple[str, ...], row: Value, *values: Value) -> Value:
    if not isinstance(row.type, Struct) or len(names) != len(values):
        b.unsupported(BAD_ARGUMENTS)
    fields = dict(zip((*row.type.names, *names), (*row.items, *values)))
    return struct(row_type(tuple(fields)), fields.values(), tuple(fields))


@methods_of(Row)
class _Row:
    _asdict = as_dict
    _replace = _with_columns

    def keys(self) -> Any:
        return names_of(self)

    def get(self, name: Any, default: Any = None) -> Any:
        if not isinstance(name, str):
            unsupported("the name of a column is not text")
        if (found := field_of(self, name)) is not NotImplemented:
            return found
        if is_known(name) or name not in names_of(self):
            return default
        return picked(values_of(self), names_of(self).index(name))

    def __contains__(self, wanted: Any) -> bool:
        if isinstance(wanted, str) and wanted in names_of(self):
            give_up("it looks for the name of a column among a row's values")
        return wanted in values_of(self)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return values_of(self)[key]
        if (found := field_of(self, key)) is not NotImplemented:
            return found
        if key not in names_of(self):
            raise KeyError
        return picked(values_of(self), names_of(self).index(key))


@travels_by_value(list, tuple)
@stands_for(tuple)
class LongTuple(Immutable, _AnyTuple):
    items: List  # which nothing else has

    def __len__(self) -> Any:
        return self.items.length

    def __getitem__(self, index: Any) -> Any:
        return (
            LongTuple(self.items.sliced(index)) if isinstance(index, slice) else self.items[index]
        )

    def __contains__(self, wanted: Any) -> bool:
        return wanted in self.items

    def __hash__(self) -> int:
        total = 0
        for item in self.items:
            total = combined(total, item)
        return total

    def plain(self) -> Any:
        return Listed(self.items)

    @staticmethod
    def of_plain(items: List) -> LongTuple:
        return LongTuple(items)


@implements(tuple)
def new_tuple(items: Any = (), /) -> Any:
    if is_struct(items) and isinstance(items, tuple):
        return values_of(items)
    if (count := likely_length(items)) is not None and not isinstance(items, Forward):
        values = each(_expected, repeated(items, count))
        for _ in items:
            give_up(_MISCOUNTED)
        return values
    return items if isinstance(items, LongTuple) else LongTuple(new_list(items))


def _expected(iterator: Any) -> Any:
    try:
        return advance(iterator)
    except StopIteration:
        give_up(_MISCOUNTED)


class Unpacked:
    """A base for an iterator over the last `left` of its `values`, whose types may differ."""

    values: Any
    left: int


@implements(ir.unpack)
def unpack(items: Any, count: int) -> Any:
    if isinstance(items, Unpacked):
        if items.left != count or len(items.values) != count:
            give_up("it unpacks the wrong number of values")
        items.left = 0
        return each(operator.getitem, repeated(items.values, count), positions(count))
    if is_struct(items) and isinstance(items, tuple):
        if count_of(items) != count:
            raise ValueError
        return values_of(items)
    if isinstance(items, List):
        if items.length != count:
            raise ValueError
        return each(items.at, positions(count))
    iterator = iter(items)
    values = each(_one_more, repeated(iterator, count))
    for _ in iterator:
        raise ValueError
    return values


def exactly(items: Any, count: int) -> Any:
    """As arguments, where the wrong number would raise TypeError."""
    try:
        return unpack(items, count)
    except ValueError:
        give_up(BAD_ARGUMENTS)


@implements(ir.Op.STARRED)
def unpack_starred(items: Any, before: int, after: int) -> Any:
    if is_struct(items) and isinstance(items, tuple) and count_of(items) >= before + after:
        values, end = values_of(items), count_of(items) - after
        return joined(values[:before], (list(values[before:end]),), values[end:])
    listed = new_list(items)
    if (end := listed.length - after) < before:
        raise ValueError
    return joined(
        unpack(listed[:before], before), (listed[before:end],), unpack(listed[end:], after)
    )


def _one_more(iterator: Any) -> Any:
    try:
        return advance(iterator)
    except StopIteration:
        raise ValueError from None
