"""`Aggregator`: a fold that can run on parts of the data and merge the results."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

from dryas.lambdas.capture import capture
from dryas.reflection.mutations import Watch

T = TypeVar("T")
U = TypeVar("U")
S = TypeVar("S")


class Aggregator(Generic[T, U]):
    """A summary of your own, which is built for each partition and then merged.

    Give it to `Query.aggregate`, `Query.aggregate_by` or `Group.aggregate`. What it keeps as it
    goes is its *state*, which may be any value that pickles.

    Args:
        zero: Returns a new state that stands for no records.
        add: `add(state, record)` returns the state with one more record in it. It may change
            `state` and return that.
        merge: `merge(earlier, later)` returns the state for the records of both. It must be
            associative. It may change `earlier` and return that.
        finish: Turns the last state into the result. By default the state is the result.

    >>> longest = Aggregator(lambda: 0, lambda most, word: max(most, len(word)), max)
    >>> dryas.from_iterable(["a", "abc"]).aggregate(longest)
    3
    """

    @overload
    def __init__(
        self,
        zero: Callable[[], U],
        add: Callable[[U, T], U],
        merge: Callable[[U, U], U],
        finish: None = None,
    ) -> None: ...

    @overload
    def __init__(
        self,
        zero: Callable[[], S],
        add: Callable[[S, T], S],
        merge: Callable[[S, S], S],
        finish: Callable[[S], U],
    ) -> None: ...

    def __init__(
        self,
        zero: Callable[[], Any],
        add: Callable[[Any, T], Any],
        merge: Callable[[Any, Any], Any],
        finish: Callable[[Any], U] | None = None,
    ) -> None:
        self.zero = capture(zero)
        self.add = capture(add)
        self.merge = capture(merge)
        self.finish = _unchanged if finish is None else capture(finish)
        self.watch = Watch(self.zero, self.add, self.merge, self.finish)


def _unchanged(state: Any) -> Any:
    return state


def checked(aggregator: Aggregator[T, U]) -> Aggregator[T, U]:
    if not isinstance(aggregator, Aggregator):
        raise TypeError(f"expected dryas.Aggregator(zero, add, merge), but got {aggregator!r}")
    return aggregator
