"""`Group`: the records that share a key, and the folds that it has in common with a query."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, Generic, Protocol, TypeVar, cast, overload

from dryas.errors import TaskError
from dryas.operators.aggregate.aggregator import Aggregator, checked
from dryas.operators.aggregate.folds import Aggregate, Extreme, Fold, Mean, Reduce, Sum
from dryas.system.sizeof import weigh

K = TypeVar("K")
T = TypeVar("T")
U = TypeVar("U")
Member = TypeVar("Member", covariant=True)

_LARGE = 1 << 12  # bytes of an array


class Records(Protocol[Member]):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Member]: ...


class Foldable(Generic[T]):
    """Some records, of a query or of a group."""

    __slots__ = ()

    def sum(self, f: Callable[[T], Any] | None = None) -> Any:
        """The exact sum of numbers, or of arrays element by element, rounded once to float64.

        >>> dryas.from_iterable([1e16, 1.0, -1e16, 1.0]).sum()
        2.0
        """
        return self._fold(Sum(), f)

    def mean(self, f: Callable[[T], Any] | None = None) -> Any:
        """The exact sum over the count."""
        return self._fold(Mean(), f)

    @overload
    def min(self, f: None = None, *, key: Callable[[T], Any] | None = None) -> T: ...
    @overload
    def min(self, f: Callable[[T], U], *, key: Callable[[U], Any] | None = None) -> U: ...
    def min(self, f: Callable[[T], Any] | None = None, *, key: Any = None) -> Any:
        """The least `f(record)`, or the first record with the least `key`. NaN propagates."""
        return self._fold(Extreme("min", key), f)

    @overload
    def max(self, f: None = None, *, key: Callable[[T], Any] | None = None) -> T: ...
    @overload
    def max(self, f: Callable[[T], U], *, key: Callable[[U], Any] | None = None) -> U: ...
    def max(self, f: Callable[[T], Any] | None = None, *, key: Any = None) -> Any:
        """The greatest `f(record)`, or the first record with the greatest `key`. NaN propagates."""
        return self._fold(Extreme("max", key), f)

    def reduce(self, f: Callable[[T, T], T]) -> T:
        """Fold in order with `f`, which must be associative: each partition is folded first."""
        return cast("T", self._fold(Reduce(f)))

    def aggregate(self, aggregator: Aggregator[T, U]) -> U:
        """Fold each partition with the aggregator, and merge the states in order."""
        return cast("U", self._fold(Aggregate(checked(aggregator))))

    def _fold(self, fold: Fold[Any], f: Callable[[T], Any] | None = None) -> Any:
        raise NotImplementedError


class Group(Foldable[T], Generic[K, T]):
    """A key and its records, in input order. The methods mean what they do on `Query`.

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
        """The number of its records."""
        return len(self._records)

    def first(self) -> T:
        """Its first record, in input order."""
        return next(iter(self._records))

    def _fold(self, fold: Fold[Any], f: Callable[[T], Any] | None = None) -> Any:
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
            return fold.combine(iter([fold.drain(iter([values]))]))
        except TaskError as failure:  # the caller is the user's code, so open the envelope
            error = failure.error
        raise error
