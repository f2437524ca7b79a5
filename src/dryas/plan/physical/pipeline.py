"""A stage's function: fused steps between an input and a sink."""

import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any, cast

from dryas.columns.batches import SizedBatch, coalesced, nbytes_of, read_only, thickened
from dryas.columns.row import Row
from dryas.errors import NO_RECORD, DryasError, TaskError
from dryas.operators.aggregate.folds import Reduce
from dryas.operators.aggregate.whole_groups import Members
from dryas.operators.bulk import MapBatches, MapPartitions
from dryas.operators.function import UserFunction
from dryas.operators.fusion import FusedPartitions, Fusion
from dryas.operators.narrow import Filter, FlatMap, Map, Parse, RecordStep
from dryas.operators.shuffle.shares import Share
from dryas.operators.sinks import Deliver, Prefix
from dryas.operators.step import Context, Gil, Operator, Sink
from dryas.plan.physical.fusing import Steps, fused
from dryas.runtime.job import Output
from dryas.runtime.plain_functions import is_plain
from dryas.runtime.state.portable import UserCode
from dryas.runtime.together import ApartError, EndToEnd
from dryas.system.memory import resident_memory
from dryas.system.stopwatches import reading
from dryas.system.workload import workload

_CORES = os.cpu_count() or 1  # that may share a stage; a cluster has more, which are not known here
_LEAST_GROWTH = 64 << 20
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 200


@dataclass(frozen=True)
class Pipeline:
    """The first edge brings the partition; each further edge serves one of the steps."""

    read: Callable[[Any], Iterable[SizedBatch]]  # one value of the first edge, as batches
    steps: Steps
    sink: Sink[Any, Any]
    memory: int
    partitions: int
    may_join: bool = False  # the small batches of partitions that an engine computes together
    may_fuse: bool = False
    _order_matters = False  # a sum has met objects whose `+` may round

    @property
    def operators(self) -> list[Operator]:
        return [*(step for step, _ in self.steps), self.sink]

    @property
    def functions(self) -> list[UserFunction]:
        return [function for each in self.operators for function in each.functions]

    def __call__(self, partition: int, inputs: Sequence[Sequence[Any]]) -> Output:
        tally, later = [0, 0], (self.partitions - partition - 1) / _CORES
        is_joined = isinstance(inputs[0], EndToEnd)
        task = workload.get()._replace(later=later, memory=self.memory, on_order=self._note_order)
        token, received = workload.set(task), list[dict[int, tuple[int, int]]]()
        try:
            _part_if(is_joined and self._order_matters)
            batches: Iterator[Any] = self._input(inputs[0], tally)
            edge, steps = 1, self._fused
            if self.may_join and not self.sink.any_split:
                fusion, steps = cast(FusedPartitions, steps[0][0]), ()
                partitions = (self._input([each], tally) for each in inputs[0])
                batches = iter(
                    fusion.apply_to_each(partitions, Context(partition, (), self.memory, {}))
                )
            for step, side_count in steps:
                received.append({})
                sides = inputs[edge : edge + side_count]
                context = Context(partition, sides, self.memory, received[-1])
                batches = iter(step.apply(batches, context))
                batches = thickened(batches) if is_joined else batches
                edge += side_count
            value = self.sink.drain(_within(self.memory, batches) if is_joined else batches)
            _part_if(is_joined and self._order_matters)
        except TaskError as failure:
            raise explained(failure, f"partition {partition}") from None
        except Exception as error:
            raise explained(TaskError(error, self.sink.label), f"partition {partition}") from None
        finally:
            workload.reset(token)
        if isinstance(self.sink, Deliver | Prefix) and value[-1] is not None:
            explained(value[-1], f"partition {partition}")
        for records, nbytes in chain.from_iterable(map(dict.values, received)):
            tally[0] += records
            tally[1] += nbytes
        return Output(value, *tally)

    def _note_order(self) -> None:
        vars(self)["_order_matters"] = True

    @cached_property
    def _fused(self) -> Steps:
        return fused(self.steps, self.sink) if self.may_fuse else self.steps

    @property
    def _fusions(self) -> list[Fusion]:
        return [step for step, _ in self._fused if isinstance(step, Fusion)]

    @property
    def _unfused(self) -> list[UserFunction]:
        """The functions that do not run in a fused loop, as things stand."""
        covered = [one for each in self._fusions if each.code.is_pure for one in each.functions]
        return [each for each in self.functions if each not in covered]

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in vars(self).copy().items() if not name.startswith("_")}

    def lambdas(self) -> Iterator[tuple[str, Any, str | None]]:
        """For a report: each function's label, the function, and why it is not compiled."""
        return ((each.label, each.call, each.obstacle) for each in self.functions)

    def user_code(self) -> UserCode:
        """Spares a search of the whole pipeline, which would take as long as an empty round."""
        found = UserCode([], [] if self.read is iter else [self.read])
        for each in self.operators:
            if isinstance(each, RecordStep) and type(each) in (Map, Parse, Filter, FlatMap):
                (function,) = each.functions
                if not function.in_arrays:
                    found.others.append(function.call)
                elif not is_plain(function.call):
                    found.pure.append(function.call)
                if function.watch:
                    found.others.append(function.watch)
            elif isinstance(each, (MapBatches, MapPartitions)):
                found.others.extend([each.function, each.watch])
            elif type(each) is Reduce:
                found.others.append(each.functions[0].call)
            elif vars(each):  # unlike a sum, say, it holds something
                found.others.append(each)
        return found

    def mostly_trips(self) -> bool:
        """Whether, so far, a compiled function has left most of its batches to Python."""
        tripping = (each for each in self._unfused if each.batches_tripped > each.batches_compiled)
        return not all(each.is_machine_code for each in tripping)

    def runs_compiled(self) -> bool | None:
        """Whether its work has by now passed to machine code. None while that is being compiled."""
        functions = self.functions
        others = [each for each in self._unfused if not each.is_machine_code]
        has_begun = len(others) < len(functions) or any(e.gil is Gil.COMPILED for e in others)
        if has_begun and all(each.is_light for each in others):
            return True
        is_fusing = any(each.code.is_compiling for each in self._fusions)
        return None if is_fusing or any(each.is_compiling for each in functions) else False

    def _input(self, values: Sequence[Any], tally: list[int]) -> Iterator[SizedBatch]:
        try:
            batches = _timed(chain.from_iterable(map(self.read, values)))
            for batch in coalesced(batches) if self.may_join and len(values) > 1 else batches:
                tally[0] += _records_in(batch)
                tally[1] += nbytes_of(batch)
                yield read_only(batch)
        except Exception as error:
            raise TaskError(error) from None


def _timed(batches: Iterator[SizedBatch]) -> Iterator[SizedBatch]:
    while True:
        with reading:
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def _records_in(batch: Any) -> int:
    is_of_groups = type(batch) is Share and type(batch.rows) is Members
    return batch.rows.record_count if is_of_groups else len(batch)


def _part_if(condition: bool) -> None:
    if condition:
        raise ApartError


def _within(memory: int, batches: Iterator[Any]) -> Iterator[Any]:
    """Joined partitions may give far more than those by which their number was chosen."""
    most = resident_memory() + max(4 * memory, _LEAST_GROWTH)

    def checked(piece: Any) -> Any:
        _part_if(resident_memory() > most)
        return piece

    def in_stretches(values: Iterator[Any]) -> Iterator[Any]:
        stretches = (chain([first], islice(values, 1023)) for first in values)
        return chain.from_iterable(map(checked, stretches))

    return (in_stretches(e) if isinstance(e, Iterator) else checked(e) for e in batches)


def explained(failure: TaskError, place: str) -> TaskError:
    """Note on a failure in the user's function where it happened."""
    if failure.operator and not isinstance(failure.error, DryasError):
        record = "" if failure.record is NO_RECORD else f", on record {_short.repr(failure.record)}"
        failure.error.add_note(f"dryas: in {failure.operator}, {place}{record}")
        if isinstance(failure.record, Row) and type(failure.error) is TypeError:
            for name in sorted({"get", "keys", "_replace"}.intersection(failure.record._positions)):
                failure.error.add_note(f"dryas: the column {name!r} hides a method; use _asdict()")
    failure.operator, failure.record = "", NO_RECORD
    return failure
