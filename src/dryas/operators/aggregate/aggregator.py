"""`Aggregator`: a fold that can run on parts of the data and merge the results."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, overload

from dryas.lambdas.capture import capture
from dryas.reflection.mutations import Watch

T = TypeVar("T")
U = TypeVar("U")
S = TypeVar("S")


class Aggregator(Generic[T, U]):
    """Starts from `zero()`, takes in records with `add`, and joins two states with `merge`.

    `merge` must be associative, and gets the earlier state first. `add` and `merge` may change and
    return their first argument. `finish` makes the result of the last state.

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
