"""The kinds of column. Each stands for a list of Python values, and iterates as that list."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise, repeat
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dryas.system.sizeof import stated_bytes, weigh

Rows: TypeAlias = NDArray[np.intp]  # positions in a column

ROWS_AT_A_TIME = 8192  # as Python objects, a column takes many times its own memory
PYTHON_TYPES = {"b": bool, "i": int, "f": float}  # by NumPy's kind


class Column:
    @property
    def kind(self) -> Any:
        """Columns of one kind can be joined end to end. For scalars, it is their Python type."""
        return type(self)

    @property
    def nbytes(self) -> int:
        parts = (each for each in list(vars(self).values()) if not isinstance(each, type))
        return sum(stated_bytes(each) or 0 for each in parts)

    def take(self, rows: Rows) -> Column:
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def __iter__(self) -> Iterator[Any]:
        raise NotImplementedError

    def __getitem__(self, span: slice) -> Column:
        return self.take(np.arange(*span.indices(len(self))))


class Numbers(Column):
    """Python's bools, ints or floats, in an array of bool, int64 or float64."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array

    @property
    def kind(self) -> Any:
        return PYTHON_TYPES[self.array.dtype.kind]

    @property
    def nbytes(self) -> int:
        return self.array.nbytes

    def take(self, rows: Rows) -> Column:
        return Numbers(self.array.take(rows))

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        starts = range(0, len(self), ROWS_AT_A_TIME)
        return chain.from_iterable(self.array[i : i + ROWS_AT_A_TIME].tolist() for i in starts)


class NumPyRows(Column):
    """What iterating over an ndarray gives: NumPy's scalars, with their own rules, or arrays."""

    def __init__(self, array: NDArray[Any]) -> None:
        self.array = array.view()
        self.array.flags.writeable = False

    @property
    def kind(self) -> Any:
        return NumPyRows, self.array.dtype, self.array.shape[1:]

    def take(self, rows: Rows) -> Column:
        return NumPyRows(self.array[rows])

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.array)

    def __reduce__(self) -> tuple[Any, ...]:
        return NumPyRows, (self.array,)


class Objects(Column):
    """Values as Python holds them. With no values and no `types`, it stands for any type."""

    def __init__(self, values: Sequence[Any], types: set[type] | None = None) -> None:
        self.values = values
        if types is not None:
            self.types = types

    @cached_property
    def types(self) -> set[type]:
        return set(map(type, self.values))

    @property
    def nbytes(self) -> int:
        return weigh(self.values)

    def take(self, rows: Rows) -> Column:
        taken = list(map(self.values.__getitem__, rows.tolist()))
        return type(self)(taken) if self.values else self

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.values,)


class Specimens(Objects):
    """No rows, but a few records from which `explain` can learn what they hold."""

    def __init__(self, specimens: Sequence[Any]) -> None:
        super().__init__([], set(map(type, specimens[:1])))
        self.specimens = list(specimens)

    def __reduce__(self) -> tuple[Any, ...]:
        return Objects, ([],)


class Repeated(Column):
    def __init__(self, value: Any, length: int) -> None:
        self.value, self.length = value, length

    @property
    def kind(self) -> Any:
        return type(self.value)

    def take(self, rows: Rows) -> Column:
        return Repeated(self.value, len(rows))

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return repeat(self.value, self.length)


class Coded(Column):
    """Row i is `values[codes[i]]`, so work on a few values serves many rows."""

    def __init__(self, codes: NDArray[Any], values: Column) -> None:
        self.codes, self.values = codes, values

    @property
    def kind(self) -> Any:
        return self.values.kind

    def decoded(self) -> Column:
        return self.values.take(self.codes)

    def take(self, rows: Rows) -> Column:
        return Coded(self.codes.take(rows), self.values)

    def __len__(self) -> int:
        return len(self.codes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.decoded())

    def __reduce__(self) -> tuple[Any, ...]:
        if len(self.values) > len(self):
            return Coded, (np.arange(len(self)), self.decoded())
        return Coded, (self.codes, self.values)


class Lists(Column):
    """Row i is the list `items[offsets[i]:offsets[i + 1]]`. The offsets start at 0."""

    def __init__(self, offsets: NDArray[np.int64], items: Column) -> None:
        self.offsets, self.items = offsets, items

    @property
    def kind(self) -> Any:
        return list

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    def take(self, rows: Rows) -> Column:
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        offsets = offsets_of(lengths)
        shifts = np.repeat(self.offsets[rows] - offsets[:-1], lengths)
        return Lists(offsets, self.items.take(np.arange(offsets[-1]) + shifts))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Any]:
        items = list(self.items)
        return (items[start:stop] for start, stop in pairwise(self.offsets.tolist()))


class Built(Column):
    """Row i is `build(plain[i])`, of class `cls`: a dict, say, that is held as a list of pairs."""

    def __init__(self, cls: type, build: Callable[[Any], Any], plain: Column) -> None:
        self.cls, self.build, self.plain = cls, build, plain

    @property
    def kind(self) -> Any:
        return Built, self.cls

    def take(self, rows: Rows) -> Column:
        return Built(self.cls, self.build, self.plain.take(rows))

    def __len__(self) -> int:
        return len(self.plain)

    def __iter__(self) -> Iterator[Any]:
        return map(self.build, self.plain)


class Mixed(Column):
    """Several kinds, such as floats and None. Row i is the next of `parts[choices[i]]`."""

    def __init__(self, choices: NDArray[Any], parts: Sequence[Column]) -> None:
        self.choices, self.parts = choices, parts

    @property
    def nbytes(self) -> int:
        return self.choices.nbytes + sum(part.nbytes for part in self.parts)

    @cached_property
    def within(self) -> Rows:
        """Each row's place in its part."""
        return self.by_part(lambda part: np.arange(len(part)), np.intp)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mixed, (self.choices, self.parts)

    def rows_of(self, part: int) -> Rows:
        return np.flatnonzero(self.choices == part)

    def by_part(self, compute: Callable[[Column], Any], dtype: type) -> NDArray[Any]:
        """An array that has `compute(part)` in the rows of each part."""
        result: NDArray[Any] = np.empty(len(self), dtype)
        for index, part in enumerate(self.parts):
            if len(part):
                result[self.rows_of(index)] = compute(part)
        return result

    def take(self, rows: Rows) -> Column:
        choices, within = self.choices[rows], self.within[rows]
        return Mixed(choices, [p.take(within[choices == i]) for i, p in enumerate(self.parts)])

    def __len__(self) -> int:
        return len(self.choices)

    def __iter__(self) -> Iterator[Any]:
        sources = list(map(iter, self.parts))
        return map(next, map(sources.__getitem__, self.choices.tolist()))


def with_nones(is_none: NDArray[np.bool_], present: Column) -> Mixed:
    """`present` holds the other rows."""
    return Mixed(is_none.view(np.int8), [present, Repeated(None, len(is_none) - len(present))])


def offsets_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def is_unknown(column: Column) -> bool:
    return isinstance(column, Objects) and not column.types
