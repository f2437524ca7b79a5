"""A user's function, which runs as array operations, as machine code, or as Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, groupby, starmap
from typing import Any, Self, TypeAlias, TypeVar

from dryas.columns.batches import Batch, Keyed, as_columns, chunks_of, records
from dryas.columns.from_python import FEWEST_ROWS, lift_if_many
from dryas.columns.kinds import Column, Objects, Specimens, is_unknown
from dryas.columns.records import Records
from dryas.compiler.ir import NotCompiledError
from dryas.errors import TaskError
from dryas.lambdas.apply import truth
from dryas.lambdas.capture import capture, describe
from dryas.lambdas.evaluate import added_width, evaluate, flatten
from dryas.lambdas.folding import Folder
from dryas.lambdas.forecast import forecast, is_explaining
from dryas.lambdas.mapping import Computed, Mapper
from dryas.lambdas.mode import compiles_at_once, why_off
from dryas.lambdas.native import Native
from dryas.lambdas.partitions import InPython, PartitionMapper
from dryas.lambdas.runner import Stint
from dryas.lambdas.translate import is_expression, tree_of
from dryas.lambdas.tree import Tree
from dryas.operators.step import Context, Gil, Step
from dryas.reflection.copies import copied
from dryas.reflection.mutations import Watch
from dryas.system.allocator import keep_freed_memory
from dryas.system.workload import IN_ARRAYS, UNTRIED, workload

T = TypeVar("T")
U = TypeVar("U")
Call: TypeAlias = Callable[[Any], Any]

_DRIVERS: dict[Any, str] = {None: "map_rows", truth: "filter_rows", flatten: "flat_map_rows"}
_OF_ONE_PROCESS = ("expression", "native", "mapper", "folder")
_MEMORY_SHARES = 8  # of a task's memory, of which one column of results may take one


class UserFunction:
    """It is only called until `planned` has made a copy that compiles, for one run of one stage."""

    feeds_arrays = False  # its results are read by array operations, and so stay in columns

    def __init__(self, label: str, function: Callable[..., Any], driver: str) -> None:
        self.label, self.call, self._driver = label, function, driver
        self.obstacle: str | None = "DRYAS_COMPILE=0"  # as far as the planner knows
        self.rare_obstacles: tuple[str, ...] = ()
        self.gil = Gil.HELD
        self.example: Column = Objects([])  # of its results
        self.batches_compiled = self.batches_tripped = 0
        self._is_eager = False

    def planned(self, example: Column) -> Self:
        """`example` has no rows, and the types of the records as far as they are known."""
        if (reason := why_off()) is not None:
            return copied(self, obstacle=reason)
        planned = copied(self, obstacle=UNTRIED, gil=Gil.AT_FIRST, _is_eager=compiles_at_once())
        planned._plan(example)
        return planned

    @cached_property
    def native(self) -> Native:
        return Native(
            self.call, self.label, self._driver, self._is_eager, feeds_arrays=self.feeds_arrays
        )

    @property
    def verdict(self) -> str:
        if self.obstacle:
            return f"{self.label}: python ({self.obstacle})"
        places = [e if e.startswith("line ") else f"where {e}" for e in self.rare_obstacles[:3]]
        but = f" (but not {'; '.join(places)})" if places else ""
        return f"{self.label}: compiled{but}"

    @property
    def is_compiling(self) -> bool:
        return self.gil is Gil.AT_FIRST and self.native.is_compiling

    @property
    def is_machine_code(self) -> bool:
        """By now; and whatever Python is left of it may run on threads."""
        return "native" in vars(self) and self.native.is_pure

    @property
    def is_light(self) -> bool:
        """Whether it is an expression that arrays have served, or that has had little to do."""
        return False

    def _plan(self, example: Column) -> None:
        raise NotImplementedError

    def _foresee(self, example: Column) -> None:
        if is_explaining.get():
            foreseen = forecast(self.call, self._driver, example)
            self.obstacle, self.rare_obstacles, results = foreseen
            self.example = self._finished(results)

    def _finished(self, results: Column) -> Column:
        return results

    def __getstate__(self) -> dict[str, Any]:
        """A worker reads the function again, since its modules may hold other values."""
        own = vars(self).copy()  # to which other threads may be adding
        state = {name: each for name, each in own.items() if name not in _OF_ONE_PROCESS}
        return {**state, "example": Objects([])}


class FoldFunction(UserFunction):
    """Of a state and a record. The loops that take its stints keep the state up to date."""

    def __init__(self, label: str, captured: Callable[[Any, Any], Any], *, by_key: bool) -> None:
        super().__init__(label, captured, "fold_rows_by_key" if by_key else "fold_rows")

    @cached_property
    def folder(self) -> Folder:
        return Folder(self.call, self.native)

    def into_one(self, state: list[Any], batches: Iterable[Batch]) -> Iterable[Stint]:
        if self.gil is Gil.HELD:
            return [Stint(self.call, records(batches))]
        return self.folder.into_one(state, batches)

    def by_key(
        self, states: dict[Any, Any], zero: Callable[[], Any], pairs: Iterable[Batch]
    ) -> Iterable[Stint]:
        if self.gil is Gil.HELD:
            return [Stint(self.call, records(pairs))]
        return self.folder.by_key(states, zero, pairs)

    def by_code(self, states: list[Any], pairs: Column) -> Iterable[Stint]:
        if self.gil is Gil.HELD:
            return [Stint(self.call, pairs)]
        return self.folder.by_code(states, pairs)

    def _plan(self, example: Column) -> None:
        self._foresee(Objects([]))  # only a run can tell the type of the state


class PartitionFunction(UserFunction):
    """Of an iterator over records, and a list for each side query."""

    def __init__(self, label: str, captured: Callable[..., Any], in_python: InPython) -> None:
        super().__init__(label, captured, "partition_rows")
        self._in_python = in_python

    @cached_property
    def mapper(self) -> PartitionMapper:
        return PartitionMapper(self.call, self.native, self._in_python)

    def items(self, batches: Iterator[Batch], sides: Sequence[Any]) -> Iterable[Any]:
        return (self._in_python if self.gil is Gil.HELD else self.mapper.items)(batches, sides)

    def _plan(self, example: Column) -> None:
        self._foresee(Objects([]))  # only a run can tell the types of the side queries


class IsolatedFunction(UserFunction):
    """Of one record. It runs in another process, so this stands for it in plans and reports."""

    def __init__(self, label: str, captured: Callable[[Any], Any]) -> None:
        super().__init__(label, captured, "map_rows")

    def _plan(self, example: Column) -> None:
        self._foresee(example)


class RecordFunction(UserFunction):
    """`finish` is what its operator does with a column of results."""

    def __init__(
        self,
        name: str,
        function: Callable[[Any], Any],
        finish: Callable[[Column], Column] | None = None,
    ) -> None:
        super().__init__(f"{name}({describe(function)})", capture(function), _DRIVERS[finish])
        self.watch = Watch(self.call)
        self.in_arrays = False
        self._finish = finish
        self._trials = 3  # batches on which arrays may yet fail

    @cached_property
    def expression(self) -> Tree | None:
        return tree if (tree := tree_of(self.call)) and is_expression(tree) else None

    @cached_property
    def mapper(self) -> Mapper:
        return Mapper(self.call, self.native, may_last=not self.in_arrays)

    @property
    def is_light(self) -> bool:
        is_set_back = "native" in vars(self) and not self.native.may_go_on()
        return self.expression is not None and not is_set_back

    def over(
        self,
        batches: Iterator[Batch],
        whole: Callable[[Column, Column], T],
        each: Callable[[Call, Iterable[Any]], Iterator[U]],
    ) -> Iterator[T | Iterator[U]]:
        """`whole(records, their results)`, or `each(function, records)` for those left to Python.

        `each` must call the function that it is given once for each record, in order.
        """
        for run in self.runs(batches):
            if isinstance(run, Computed):
                yield whole(*run)
            else:
                yield chain.from_iterable(starmap(each, run))

    def runs(self, batches: Iterator[Batch]) -> Iterator[Computed | Iterator[Stint]]:
        """Records with their results, or the stints of Python that come between those."""
        if self.gil is Gil.HELD:
            yield iter([Stint(self.call, records(batches))])
            return
        for cls, run in groupby(self._pieces(batches), type):
            pieces: Iterator[Any] = run
            yield from pieces if cls is Computed else [pieces]

    def pairs(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Batches of (result, record)."""
        return self.over(batches, lambda values, keys: Records.of_tuples(keys, values), self.paired)

    def columns(self, batches: Iterator[Batch]) -> Iterator[tuple[Column, Column]]:
        """(records, their results), both as columns, however the results were found."""
        for piece in self.over(batches, Computed, self.paired):
            if isinstance(piece, Computed):
                yield piece
            else:
                for chunk in chunks_of(iter(piece)):
                    results, values = map(list, zip(*chunk, strict=True))
                    yield Objects(values), lift_if_many(results)

    def paired(self, call: Call, values: Iterable[Any]) -> Iterator[tuple[Any, Any]]:
        for record in values:
            try:
                yield call(record), record
            except Exception as error:
                raise TaskError(error, self.label, record) from None

    def _plan(self, example: Column) -> None:
        if (results := self._by_arrays(example)) is not None:
            self.obstacle, self.in_arrays, self.example = None, True, results
        if self.in_arrays and not (isinstance(example, Objects) or is_unknown(self.example)):
            self.gil = Gil.COMPILED
        elif not self.in_arrays or isinstance(example, Specimens):
            self._foresee(example)

    @property
    def _tries_arrays(self) -> bool:
        return self.in_arrays and self._trials > 0

    @cached_property
    def _added_width(self) -> int:
        return added_width(self.expression) if self.expression else 0

    def _for_arrays(self, batch: Batch) -> Iterator[Batch]:
        """In columns that are short enough for their results to fit in memory."""
        for each in as_columns([batch]) if self._tries_arrays else [batch]:
            if self._tries_arrays and isinstance(each, Column) and self._added_width:
                rows = max(
                    FEWEST_ROWS, workload.get().memory // (_MEMORY_SHARES * self._added_width)
                )
                if len(each) > rows:
                    yield from (each[at : at + rows] for at in range(0, len(each), rows))
                    continue
            yield each

    def _pieces(self, batches: Iterator[Batch]) -> Iterator[Computed | Stint]:
        for given, batch in ((e, part) for e in batches for part in self._for_arrays(e)):
            if self._tries_arrays and isinstance(batch, Column):
                keep_freed_memory()
                results = self._by_arrays(batch)
                self._trials += -1 if results is None else 1
                if results is not None:
                    self.batches_compiled += 1
                    workload.get().note(self.label, IN_ARRAYS, len(batch))
                    yield Computed(batch, results)
                    continue
            # A short column is what is left of long ones, such as a few groups. They were the work.
            self.batches_tripped += not (isinstance(given, Records) and len(given) < FEWEST_ROWS)
            for piece in self.mapper.over(batch):
                if isinstance(piece, Stint):
                    yield piece
                else:
                    yield Computed(piece.records, self._finished(piece.results))

    def _by_arrays(self, column: Column) -> Column | None:
        try:
            return self._finished(evaluate(self.expression, column)) if self.expression else None
        except NotCompiledError:
            return None

    def _finished(self, results: Column) -> Column:
        if self._finish is None or is_unknown(results):
            return results
        return self._finish(results)


class WithKeys(Step[Batch, Keyed]):
    """A step that gives (key, record), always in columns, for joins and sorts to work on."""

    any_split = True
    functions: tuple[RecordFunction]

    def __init__(self, key: RecordFunction) -> None:
        self.functions, self.label = (key,), key.label

    def example_after(self, example: Column) -> Column:
        return Records.of_tuples(self.functions[0].example, example)

    def apply(self, batches: Iterator[Batch], context: Context) -> Iterable[Keyed]:
        for values, keys in self.functions[0].columns(batches):
            yield Keyed(Records.of_tuples(keys, values))
