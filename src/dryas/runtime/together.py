"""Computes a run of small partitions as one, where a partition costs more than its records do."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from itertools import chain
from typing import Any

from dryas.errors import TaskError
from dryas.runtime.events import Slowest
from dryas.runtime.job import Output, StageFunction
from dryas.runtime.task import TaskResult, one_core, run_task


class ApartError(Exception):
    """A stage's function raises it if it finds that its partitions must not be joined after all."""


def wants_them_apart(failure: BaseException | None) -> bool:
    return isinstance(failure, TaskError) and isinstance(failure.error, ApartError)


def run_together(
    function: StageFunction,
    run: range,
    inputs: Callable[[int], Sequence[Sequence[Any]]],
    cores: Callable[[], int] = one_core,
    check: Callable[[], None] | None = None,
) -> TaskResult:
    """As `run_task`. No one partition is the slowest."""
    together = Together(function, run, inputs)
    return run_task(together, run, together.inputs, cores, check)._replace(slowest=Slowest())


class EndToEnd(Sequence[Any]):
    """An input may open each value only as it is read, and then so does this."""

    def __init__(self, inputs: list[Sequence[Any]]) -> None:
        self._inputs = inputs

    def __len__(self) -> int:
        return sum(map(len, self._inputs))

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self._inputs)

    def __getitem__(self, position: Any) -> Any:
        return list(self)[position]


class Together:
    """A stage's function for one run: the first partition gets all the input, and the others none.

    The stage must have `any_split` and no effects. If the first fails, each is computed by itself
    to find the partition that the error is to name. The run fails even if none of them does.
    """

    def __init__(
        self, function: StageFunction, run: range, inputs: Callable[[int], Sequence[Sequence[Any]]]
    ) -> None:
        self._function, self._run, self._inputs = function, run, inputs
        self._empty: Output | None = None
        self._failure: TaskError | None = None

    def inputs(self, partition: int) -> Sequence[Sequence[Any]]:
        return self._inputs(partition) if self._empty is None else ()

    def __call__(self, partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
        if self._empty is not None:
            return Output(deepcopy(self._empty.value), 0, 0)
        if partition == self._run.start:
            values = EndToEnd([self._inputs(each)[0] for each in self._run])
            try:
                whole = self._function(partition, [values, *inputs[1:]])
                self._empty = self._function(partition + 1, [[], *inputs[1:]])
                return whole
            except TaskError as failure:
                if wants_them_apart(failure):
                    raise
                self._failure = failure
                notes = getattr(failure.error, "__notes__", [""])
                del notes[len(notes) - notes[-1].startswith("dryas: in") :]  # it may be raised anew
        output = self._function(partition, inputs)
        if self._failure and partition == self._run[-1]:
            raise self._failure
        return output
