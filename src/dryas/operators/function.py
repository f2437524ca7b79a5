"""A user's function of one record: compiled on the batches that allow it, and else called."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar, cast

from dryas.columns.batches import Batch, Keyed, as_columns, chunks_of, records, records_in
from dryas.columns.from_python import lift_if_many
from dryas.columns.kinds import Column, Objects, is_unknown
from dryas.columns.records import Records
from dryas.errors import TaskError
from dryas.lambdas.capture import capture, describe
from dryas.lambdas.evaluate import evaluate
from dryas.lambdas.translate import compiler_is_on, obstacle, translate
from dryas.lambdas.tree import NotCompiledError, Tree
from dryas.operators.step import Context, Gil, Step
from dryas.reflection.copies import copied
from dryas.reflection.mutations import Watch
from dryas.system.allocator import keep_freed_memory

T = TypeVar("T")


class RecordFunction:
    """It is only called until `planned` has made a compiled copy, for one run of one stage."""

    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        finish: Callable[[Column], Column] | None = None,
    ) -> None:
        self.call = capture(function)
        self.watch = Watch(self.call)
        self.label = f"{name}({describe(function)})"
        self.obstacle: str | None = "DRYAS_COMPILE=0"
        self.gil = Gil.HELD
        self.example: Column = Objects([])  # of its results
        self.batches_compiled = self.batches_tripped = 0
        self._finish = finish  # what its operator does with a column of results

    def planned(self, example: Column) -> RecordFunction:
        """`example` has no rows, and the types of the records as far as they are known."""
        if not compiler_is_on():
            return self
        planned = copied(self)
        try:
            planned.obstacle = obstacle(planned.tree)
            if planned.obstacle is None:
                results = evaluate(planned.tree, example)
                planned.example = results if is_unknown(results) else planned._finished(results)
        except NotCompiledError as error:
            planned.obstacle = str(error)
        if not (isinstance(example, Objects) or is_unknown(planned.example)):
            planned.gil = Gil.COMPILED
        return planned

    @cached_property
    def tree(self) -> Tree:
        return translate(self.call)

    @property
    def verdict(self) -> str:
        return f"{self.label}: {f'python ({self.obstacle})' if self.obstacle else 'compiled'}"

    def on(self, batch: Batch) -> Column | None:
        """The results; or None, if this batch must run as Python."""
        if self.obstacle is not None:
            return None
        try:
            if isinstance(batch, Column) and len(batch):
                keep_freed_memory()
                results = self._finished(evaluate(self.tree, batch))
                self.batches_compiled += 1
                return results
        except NotCompiledError:
            pass
        self.batches_tripped += 1
        return None

    def over(
        self,
        batches: Iterator[Batch],
        whole: Callable[[Column, Column], T],
        each: Callable[[Iterable[Any]], T],
    ) -> Iterator[T]:
        """`whole(records, their results)`, or `each(records)` for those that must run as Python."""
        if self.obstacle is not None:
            yield each(records(batches))
            return
        for batch in as_columns(batches):
            if (results := self.on(batch)) is None:
                yield each(records_in(batch))
            else:
                yield whole(cast(Column, batch), results)

    def pairs(self, batches: Iterator[Batch]) -> Iterator[tuple[Any, Any]]:
        """(result, record) for each record."""
        return chain.from_iterable(self.over(batches, _paired, self.interpreted))

    def columns(self, batches: Iterator[Batch]) -> Iterator[tuple[Column, Column]]:
        """(records, their results), both as columns, however the results were found."""
        return chain.from_iterable(self.over(batches, lambda *both: iter([both]), self._in_chunks))

    def _in_chunks(self, values: Iterable[Any]) -> Iterator[tuple[Column, Column]]:
        for chunk in chunks_of(iter(values)):
            found: list[Any] = []
            try:
                found.extend(result for result, _ in self.interpreted(chunk))
            except TaskError:
                if found:  # their reader may fail on one of these, which comes first
                    yield Objects(chunk[: len(found)]), lift_if_many(found)
                raise
            own = values if isinstance(values, Column) and len(chunk) == len(values) else None
            yield own or Objects(chunk), lift_if_many(found)

    def interpreted(self, values: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        call = self.call
        for record in values:
            try:
                yield call(record), record
            except Exception as error:
                raise TaskError(error, self.label, record) from None

    def _finished(self, results: Column) -> Column:
        return results if self._finish is None else self._finish(results)

    def __getstate__(self) -> dict[str, Any]:
        """A worker reads the function again, since its modules may hold other values."""
        return {**{k: v for k, v in vars(self).items() if k != "tree"}, "example": Objects([])}


def _paired(values: Column, results: Column) -> Iterator[tuple[Any, Any]]:
    return zip(results, values, strict=True)


class WithKeys(Step[Batch, Keyed]):
    """A step that gives (key, record), always in columns, for joins and sorts to work on."""

    any_split = True

    def __init__(self, key: RecordFunction) -> None:
        self.functions, self.label = (key,), key.label

    def example_after(self, example: Column) -> Column:
        return Records.of_tuples(self.functions[0].example, example)

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Keyed]:
        for values, keys in self.functions[0].columns(batches):
            yield Keyed(Records.of_tuples(keys, values))
