"""The folds that a query and a group have in common. Each checks its arguments, and asks."""

import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast, overload

from dryas.errors import InputError
from dryas.operators.aggregate.aggregator import Aggregator, checked

T = TypeVar("T")
U = TypeVar("U")


class Request(NamedTuple):
    """One call, such as `g.max(f, key=h)`."""

    name: str
    f: Any = None
    key: Any = None
    option: Any = None  # `q`, `ddof`, `n` or the aggregator
    skip_none: bool = False


class Foldable(Generic[T]):
    """Some records, of a query or of a group.

    `skip_none=True` leaves out the values that are None. If that leaves none, a sum or a count
    is 0, and any other answer is None.
    """

    __slots__ = ()

    def sum(self, f: Callable[[T], Any] | None = None, *, skip_none: bool = False) -> Any:
        """Return the exact sum of the records, or of `f(record)`, rounded once to float64.

        Integers stay integers, and arrays are added element by element. Here and in the other
        statistics, `skip_none=True` leaves out the values that are None.

        >>> dryas.from_iterable([1e16, 1.0, -1e16, 1.0]).sum()
        2.0
        """
        return self._answer(Request("sum", f, None, None, bool(skip_none)))

    def mean(self, f: Callable[[T], Any] | None = None, *, skip_none: bool = False) -> Any:
        """Return the exact sum of the records, or of `f(record)`, divided by their number.

        >>> dryas.from_iterable([1, None, 2]).mean(skip_none=True)
        1.5
        """
        return self._answer(Request("mean", f, None, None, bool(skip_none)))

    @overload
    def min(
        self, f: None = None, *, key: Callable[[T], Any] | None = None, skip_none: bool = False
    ) -> T: ...
    @overload
    def min(
        self, f: Callable[[T], U], *, key: Callable[[U], Any] | None = None, skip_none: bool = False
    ) -> U: ...
    def min(self, f: Any = None, *, key: Any = None, skip_none: bool = False) -> Any:
        """Return the least record or `f(record)`; with `key`, the first with the least key.

        If a value is NaN, so is the answer.
        """
        return self._answer(Request("min", f, key, None, bool(skip_none)))

    @overload
    def max(
        self, f: None = None, *, key: Callable[[T], Any] | None = None, skip_none: bool = False
    ) -> T: ...
    @overload
    def max(
        self, f: Callable[[T], U], *, key: Callable[[U], Any] | None = None, skip_none: bool = False
    ) -> U: ...
    def max(self, f: Any = None, *, key: Any = None, skip_none: bool = False) -> Any:
        """Return the greatest record or `f(record)`; with `key`, the first with the greatest key.

        If a value is NaN, so is the answer.
        """
        return self._answer(Request("max", f, key, None, bool(skip_none)))

    def median(self, f: Callable[[T], Any] | None = None, *, skip_none: bool = False) -> Any:
        """Return the middle value, or the mean of the two in the middle; NaN if a value is NaN.

        >>> dryas.from_iterable([9, 1, 2, 4]).median()
        3.0
        """
        return self._answer(Request("median", f, None, None, bool(skip_none)))

    def quantile(
        self,
        q: float | Sequence[float],
        f: Callable[[T], Any] | None = None,
        *,
        skip_none: bool = False,
    ) -> Any:
        """Return the quantile `q`, from 0 to 1, as `numpy.quantile` does; for several, a list.

        >>> dryas.range(11).quantile([0.25, 0.9])
        [2.5, 9.0]
        """
        levels = tuple(map(_level, q)) if _is_several(q) else _level(q)  # type: ignore[arg-type]
        return self._answer(Request("quantile", f, None, levels, bool(skip_none)))

    def var(
        self, f: Callable[[T], Any] | None = None, *, ddof: int = 1, skip_none: bool = False
    ) -> Any:
        """Return the exact variance, rounded once. It divides by the count less `ddof`.

        It is NaN if there are no more values than `ddof`.

        >>> dryas.from_iterable([1e9 + 1, 1e9 + 2, 1e9 + 3]).var()
        1.0
        """
        return self._answer(Request("var", f, None, _ddof(ddof), bool(skip_none)))

    def std(
        self, f: Callable[[T], Any] | None = None, *, ddof: int = 1, skip_none: bool = False
    ) -> Any:
        """Return the standard deviation: the square root of the exact variance, rounded once."""
        return self._answer(Request("std", f, None, _ddof(ddof), bool(skip_none)))

    def count_distinct(
        self, f: Callable[[T], Hashable] | None = None, *, skip_none: bool = False
    ) -> int:
        """Return how many values differ, as in a set. All NaNs are one, and None is a value too.

        >>> dryas.from_iterable([1, 1.0, "a", None]).count_distinct()
        3
        """
        request = Request("count_distinct", f, None, None, bool(skip_none))
        return cast("int", self._answer(request))

    def reduce(self, f: Callable[[T, T], T]) -> T:
        """Combine the records in order with `f(a, b)`, as `functools.reduce` does.

        `f` must be associative, since each partition is combined first, and then those results.
        """
        return cast("T", self._answer(Request("reduce", f)))

    def aggregate(self, aggregator: Aggregator[T, U]) -> U:
        """Return the `Aggregator`'s result. The partitions' states are merged in their order."""
        return cast("U", self._answer(Request("aggregate", option=checked(aggregator))))

    def _answer(self, request: Request) -> Any:
        raise NotImplementedError


def _is_several(q: Any) -> bool:
    return isinstance(q, Iterable) and not isinstance(q, str) and getattr(q, "ndim", 1) > 0


def _level(q: Any) -> float:
    if not hasattr(q, "__float__"):
        raise TypeError(f"quantile takes q first, as a number or several, but got {q!r}")
    if not 0 <= (level := float(q)) <= 1:
        raise InputError(f"quantile needs q from 0 to 1, not {q}")
    return level


def _ddof(ddof: int) -> int:
    if operator.index(ddof) < 0:
        raise InputError(f"ddof must be 0 or more, not {ddof}")
    return int(ddof)
