"""`try_map`: a record that raises, crashes or hangs becomes a `Failure`."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Generic, Protocol, Self, TypeVar

from dryas.columns.batches import Batch, records
from dryas.columns.kinds import Column
from dryas.errors import TaskError
from dryas.operators.function import IsolatedFunction
from dryas.operators.step import Context, Gil, Step
from dryas.reflection.copies import copied

T = TypeVar("T")


@dataclass(frozen=True)
class Failure(Generic[T]):
    """What `Query.try_map` gives in place of a result, for a record that failed.

    Attributes:
        record: The record that the function was given.
        error: What the function raised; or `TimeoutError` for a hang, and `ChildProcessError` for a
            crash.
    """

    record: T
    error: BaseException

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.record, TaskError(self.error))  # in which any exception can travel


class Isolated(Protocol):
    """A function whose calls run where they cannot harm the task."""

    function: Callable[[Any], Any]
    timeout: float | None

    def open(self) -> AbstractContextManager[Callable[[Any], Any]]:
        """The calls return a `TaskError` for what went wrong, and never raise it."""


@dataclass(frozen=True)
class TryMap(Step[Batch, Batch]):
    label: str
    isolated: Isolated
    retries: int
    gil = Gil.RELEASED  # the task only waits

    def planned(self, example: Column) -> Self:
        function = IsolatedFunction(self.label, self.isolated.function)
        return copied(self, functions=(function.planned(example),))

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Batch]:
        return [self._each(records(batches))]

    def _each(self, values: Iterator[Any]) -> Iterator[Any]:
        with self.isolated.open() as call:
            for record in values:
                try:
                    for _ in range(self.retries + 1):
                        if not isinstance(outcome := call(record), TaskError):
                            break
                except Exception as error:
                    raise TaskError(error, self.label, record) from None
                yield Failure(record, outcome.error) if isinstance(outcome, TaskError) else outcome


def _rebuild(record: Any, envelope: TaskError) -> Failure[Any]:
    return Failure(record, envelope.error)
