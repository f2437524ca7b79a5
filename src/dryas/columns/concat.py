"""Makes one column of several: end to end, or row by row."""

from collections.abc import Hashable, Sequence
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from dryas.columns import kinds
from dryas.columns.arrow import Arrow, opened, pa
from dryas.columns.from_python import lift
from dryas.columns.kinds import (
    Built,
    Coded,
    Column,
    Lists,
    Mixed,
    Numbers,
    NumPyRows,
    Objects,
    Repeated,
)
from dryas.columns.records import Records

_LONG_TEXT = 256  # characters; a longer constant is shared, not copied into each row


def concatenate(columns: Sequence[Column]) -> Column:
    if len(columns) > 2 and set(map(type, columns)) == {Numbers}:  # as thousands of shares may be
        arrays = [column.array for column in cast("Sequence[Numbers]", columns)]
        if len({array.dtype for array in arrays}) == 1:
            return Numbers(np.concatenate(arrays))
    filled = [column for column in columns if len(column)]
    if len(filled) <= 1:
        return filled[0] if filled else _most_telling(columns)
    if not all(isinstance(column, Objects) for column in filled):
        filled = [_lifted_like(column, filled) for column in filled]
    by_kind: dict[Hashable, list[Column]] = {}
    renumberings = []
    for column in filled:
        renumberings.append(renumbering := np.zeros(len(_parts(column)), np.int16))
        for index, part in enumerate(map(spread, _parts(column))):
            if len(part):
                by_kind.setdefault(part.kind, []).append(part)
                renumbering[index] = list(by_kind).index(part.kind)
    parts = list(map(_joined, by_kind.values()))
    if len(parts) == 1:
        return parts[0]
    choices = [
        renumbering[column.choices]
        if isinstance(column, Mixed)
        else renumbering.repeat(len(column))
        for column, renumbering in zip(filled, renumberings, strict=True)
    ]
    return Mixed(np.concatenate(choices), parts)


def interleave(pieces: Sequence[tuple[kinds.Rows, Column]]) -> Column:
    """The column in which each piece fills its rows. Together they fill each row once."""
    pieces = [piece for piece in pieces if len(piece[0])] or pieces
    columns = [column for _, column in pieces]
    length = sum(map(len, columns))
    if len(pieces) == 1 or not length:
        return _most_telling(columns)
    numbers = list(map(_bare_numbers, columns))
    if all(each is not None and each.dtype == numbers[0].dtype for each in numbers):
        result = np.empty(length, numbers[0].dtype)
        for (rows, _), values in zip(pieces, numbers, strict=True):
            result[rows] = values
        return Numbers(result)
    origins = np.empty(length, np.intp)
    origins[np.concatenate([rows for rows, _ in pieces])] = np.arange(length)
    return concatenate(columns).take(origins)


def select(test: NDArray[np.bool_], then: Column, otherwise: Column) -> Column:
    """`then` where the test holds, and `otherwise` elsewhere."""
    if isinstance(then, Numbers) and isinstance(otherwise, Numbers) and then.kind == otherwise.kind:
        return Numbers(np.where(test, then.array, otherwise.array))
    chosen, others = np.flatnonzero(test), np.flatnonzero(~test)
    return interleave([(chosen, then.take(chosen)), (others, otherwise.take(others))])


def spread(column: Column) -> Column:
    """The column with a value in memory for each row; but None needs none."""
    if isinstance(column, Coded):
        return column.decoded()
    if isinstance(column, Repeated) and column.kind is str and len(column.value) > _LONG_TEXT:
        return Objects([column.value] * len(column))
    if isinstance(column, Repeated) and column.value is not None:
        return lift([column.value]).take(np.zeros(len(column), np.intp))
    return column


def _bare_numbers(column: Column) -> Any:
    if isinstance(column, Repeated) and column.kind in (bool, int, float):
        column = lift([column.value])
    return column.array if isinstance(column, Numbers) else None


def _most_telling(columns: Sequence[Column]) -> Column:
    """Of empty columns, the one that says most about the values to expect."""
    if len(columns) == 1:
        return columns[0]
    varying = [column for column in columns if not isinstance(column, Repeated)]
    typed = [column for column in columns if column.kind is not type(None)]
    if not varying and typed and typed[0].kind in (bool, int, float):
        return spread(typed[0])
    return varying[0] if varying else Objects([])


def _lifted_like(column: Column, others: Sequence[Column]) -> Column:
    """So that a few Python objects do not keep a long column out of its arrays."""
    if isinstance(column, Coded):
        return column.decoded()
    if not isinstance(column, Objects):
        return column
    are_tuples = column.types == {tuple} and any(isinstance(other, Records) for other in others)
    if are_tuples and len(set(map(len, column.values))) == 1 and column.values[0]:
        return Records.of_tuples(*map(lift, zip(*column.values, strict=True)))
    return lift(column.values)


def _parts(column: Column) -> Sequence[Column]:
    return column.parts if isinstance(column, Mixed) else [column]


def _joined(alike: list[Any]) -> Column:
    first: Column = alike[0]
    length = sum(map(len, alike))
    match first:
        case _ if len(alike) == 1:
            return first
        case Numbers() | NumPyRows():
            return type(first)(np.concatenate([each.array for each in alike]))
        case Arrow():
            return Arrow(pa.concat_arrays([each.array for each in alike]))
        case Repeated():
            return Repeated(None, length)
        case Lists():
            offsets = kinds.offsets_of(np.concatenate([each.lengths for each in alike]))
            return Lists(offsets, concatenate([each.items for each in alike]))
        case Built() if all(each.build is first.build for each in alike):
            return Built(first.cls, first.build, concatenate([each.plain for each in alike]))
        case Records():
            fields = zip(*(each.stored for each in alike), strict=True)
            return Records(first.shape, list(map(_joined_field, fields)), length)
    return Objects(list(chain.from_iterable(alike)))


def _joined_field(pieces: Sequence[Any]) -> Column:
    if all(isinstance(each, Arrow) and each.kind == pieces[0].kind for each in pieces):
        return _joined(list(pieces))
    return concatenate([opened(each.array) if isinstance(each, Arrow) else each for each in pieces])
