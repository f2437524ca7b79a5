"""`Group`: the records that share a key, and its folds as Python computes them."""

import operator
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Generic, Protocol, TypeVar, cast

from dryas.errors import TaskError
from dryas.operators.aggregate.catalog import fold_of, statistic_of
from dryas.operators.aggregate.foldable import Foldable, Request
from dryas.operators.aggregate.folds import Fold, Sum
from dryas.operators.aggregate.partial_folds import Failed
from dryas.operators.aggregate.top import largest
from dryas.system.sizeof import weigh

K = TypeVar("K")
T = TypeVar("T")
Member = TypeVar("Member", covariant=True)

_LARGE = 1 << 12  # bytes of an array


class Records(Protocol[Member]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Member]: ...


class FoldableGroup(Foldable[T]):
    """With the folds that only a group has."""

    __slots__ = ()

    def first(self) -> T:
        """Return the group's first record, in input order."""
        return cast("T", self._answer(Request("first")))

    def top(self, n: int, key: Callable[[T], Any], *, skip_none: bool = False) -> list[T]:
        """Return the `n` records with the greatest keys, as `heapq.nlargest`. NaN is greatest.

        >>> (group,) = dryas.from_iterable(["ant", "aphid", "asp"]).group_by(lambda word: word[0])
        >>> group.top(2, len)
        ['aphid', 'ant']
        """
        request = Request("top", None, key, max(0, operator.index(n)), bool(skip_none))
        return cast("list[T]", self._answer(request))


class Group(FoldableGroup[T], Generic[K, T]):
    """The records that share a key, as `Query.group_by` gives them.

    Iterate over it for the records, in input order. Its methods mean what they do on `Query`.

    Attributes:
        key: The value that the key function gave for these records.

    >>> (group,) = dryas.from_iterable(["bee", "ant"]).group_by(len)
    >>> group.key, list(group), group.min()
    (3, ['bee', 'ant'], 'ant')
    """

    __slots__ = ("_records", "key")

    def __init__(self, key: K, records: Records[T]) -> None:
        self.key = key
        self._records = records

    def __iter__(self) -> Iterator[T]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __repr__(self) -> str:
        return f"Group(key={self.key!r}, {len(self)} records)"

    def count(self) -> int:
        """Return the number of the group's records, as `len(group)` does."""
        return len(self._records)

    def _answer(self, request: Request) -> Any:
        if request.name == "first":
            return next(iter(self._records))
        if request.name == "top":
            return largest(self._records, request.option, request.key, request.skip_none)
        if (statistic := statistic_of(request)) is None:
            return self._folded(fold_of(request), request)
        values = _until_failure(_present(self._mapped(request.f), request))
        if isinstance(self._records, list):
            return statistic.of_values(list(values))
        return statistic.of_batches(iter([values]))  # they are on disk

    def _mapped(self, f: Callable[[T], Any] | None) -> Iterator[Any]:
        return iter(self._records) if f is None else (f(each) for each in self._records)

    def _folded(self, fold: Fold[Any], request: Request) -> Any:
        f = None if request.name == "reduce" else request.f
        values: Iterable[Any] = self._records
        if not isinstance(values, list):  # they are on disk
            values = iter(values) if f is None else map(f, values)
        elif f is not None:
            rest = iter(values)
            values = [f(each) for each in islice(rest, 1)]
            if isinstance(fold, Sum) and values and weigh(values[0], 0) > _LARGE:
                values = chain(values, (f(each) for each in rest))  # one at a time
            else:
                values += [f(each) for each in rest]
        try:
            return fold.combine(iter([fold.drain(iter([_present(values, request)]))]))
        except TaskError as failure:  # the caller is the user's code, so open the envelope
            error = failure.error
        raise error


def _present(values: Any, request: Request) -> Any:
    if not request.skip_none:
        return values
    key = request.key
    return (each for each in values if each is not None and not (key and key(each) is None))


def _until_failure(values: Iterator[Any]) -> Iterator[Any]:
    """The failure comes in its turn, since a value before it may be refused."""
    try:
        yield from values
    except Exception as error:
        yield Failed(TaskError(error))
