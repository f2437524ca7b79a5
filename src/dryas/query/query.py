"""`Query`: a lazy, partitioned collection."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice, starmap
from typing import TYPE_CHECKING, Any, TypeVar, get_args

import numpy as np

from dryas.columns.batches import listed, records, to_array
from dryas.errors import InputError
from dryas.formats.compression import split_name
from dryas.formats.files import Path
from dryas.lambdas.apply import truth
from dryas.lambdas.capture import capture, describe
from dryas.lambdas.mapping import OneByOne
from dryas.operators import bulk, narrow
from dryas.operators.aggregate import folds
from dryas.operators.aggregate.aggregator import Aggregator, checked
from dryas.operators.aggregate.catalog import fold_of
from dryas.operators.aggregate.foldable import Foldable, Request
from dryas.operators.aggregate.group import Group
from dryas.operators.aggregate.histogram import Extent, Histogram
from dryas.operators.aggregate.quantiles import Quantiles
from dryas.operators.aggregate.selection import SortRuns
from dryas.operators.aggregate.variance import Variance
from dryas.operators.function import RecordFunction
from dryas.operators.try_map import Failure, TryMap
from dryas.plan import nodes
from dryas.plan.execute import Executor, OwnErrors
from dryas.plan.graph import expected_partitions
from dryas.plan.nodes import Cache, How, Node, Strategy, Ticket
from dryas.plan.snapshot import Snapshot
from dryas.query.loops import is_cached, resident_if_static, running_loops
from dryas.query.partition_counts import check_partitions
from dryas.runtime.threads import map_on_threads
from dryas.sessions.choice import current_session

if TYPE_CHECKING:
    from dryas.store.store import Duration, Store

T = TypeVar("T")
U = TypeVar("U")
K = TypeVar("K", bound=Hashable)


class Query(Foldable[T]):
    """A lazy collection of records, which is divided into partitions.

    A source such as `dryas.read_csv` makes a query, and operators such as `map` make new queries
    from it. Nothing runs until a method asks for a result. That result is what the same functions
    give in a plain loop, with the same bits on every engine. Functions must not change their
    records or anything that they capture.

    >>> dryas.range(10).filter(lambda x: x % 2).map(lambda x: x * x).collect()
    [1, 9, 25, 49, 81]
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._built_in = running_loops.get()

    # Narrow operators, which keep the order of the records.

    def map(self, f: Callable[[T], U], *, threads: int = 1) -> Query[U]:
        """Give `f(record)` for each record.

        If `f` releases the GIL, each task may call it on up to `threads` of its worker's cores.
        """
        if _count("threads", threads, least=1) == 1:
            return self._mapped("map", f)
        return Query(nodes.Map(self._input(), narrow.ThreadedMap(f, threads, map_on_threads)))

    def filter(self, keep: Callable[[T], object]) -> Query[T]:
        """Keep the records for which `keep(record)` is true."""
        return self._filtered("filter", keep)

    def flat_map(self, f: Callable[[T], Iterable[U]]) -> Query[U]:
        """Give all the items of `f(record)` for each record. `f` may be a generator."""
        return Query(nodes.FlatMap(self._input(), narrow.FlatMap("flat_map", f)))

    def try_map(
        self, f: Callable[[T], U], *, retries: int = 0, timeout: float | None = None
    ) -> Query[U | Failure[T]]:
        """Like `map`, but a record that raises, crashes or hangs gives a `Failure`.

        `f` runs in a process of its own. An attempt may last `timeout` seconds, and a record that
        fails gets `retries` more attempts.

        >>> dryas.from_iterable([2, 0]).try_map(lambda x: 1 / x).collect()
        [0.5, Failure(record=0, error=ZeroDivisionError('division by zero'))]
        """
        from dryas.runtime.sandbox import Sandboxed

        if operator.index(retries) < 0 or not (timeout is None or timeout > 0):
            raise InputError(f"try_map needs retries ≥ 0 and timeout > 0, not {retries}, {timeout}")
        label, function = f"try_map({describe(f)})", capture(f)
        step = TryMap(label, Sandboxed(function, timeout, OneByOne(function, label)), retries)
        return Query(nodes.TryMap(self._input(), step))

    def map_partitions(
        self,
        f: Callable[..., Iterable[U]],
        *sides: Query[Any],
        releases_gil: bool = False,
        has_effects: bool = False,
    ) -> Query[U]:
        """Call `f` once for each partition, and give the items that it returns.

        Args:
            f: Gets an iterator over the partition's records, and then a list for each side query.
            *sides: Other queries, each of which reaches every call whole.
            releases_gil: Says that `f` releases the GIL, so it may run on threads with no copying.
            has_effects: Says that `f` acts outside dryas, so a slow task is never given a
                duplicate.

        >>> dryas.range(4, partitions=2).map_partitions(lambda part: [sum(part)]).collect()
        [1, 5]
        """
        hints = {"releases_gil": releases_gil, "has_effects": has_effects}
        step = bulk.MapPartitions("map_partitions", f, **hints)
        return Query(nodes.MapInBulk(self._input(), step, _sides(sides)))

    def map_batches(
        self, f: Callable[..., Any], *sides: Query[Any], releases_gil: bool = False
    ) -> Query[Any]:
        """Like `map_partitions`, but `f` gets many records as one NumPy array or Arrow batch.

        The batch is read-only, is not copied, and is never empty. `f` returns an array, an Arrow
        batch or a list of records.

        >>> dryas.from_numpy([1.0, 4.0]).map_batches(np.sqrt, releases_gil=True).to_numpy()
        array([1., 2.])
        """
        step = bulk.MapBatches("map_batches", f, releases_gil=releases_gil)
        return Query(nodes.MapInBulk(self._input(), step, _sides(sides)))

    def pipe(self, argv: Sequence[str], *, exit_codes: Collection[int] | None = None) -> Query[str]:
        """Send the records through an outside program, and give the lines that it prints.

        The program starts once for each partition, and reads a line for each record. `argv` is its
        name and its arguments; no shell reads them. An exit status outside `exit_codes` is an
        error. By default only 0 is allowed, and for grep also 1.

        >>> dryas.from_iterable(["ab", "cd"]).pipe(["tr", "a-z", "A-Z"]).collect()
        ['AB', 'CD']
        """
        from dryas.operators.pipe import Pipe

        return Query(nodes.Pipe(self._input(), Pipe(argv, exit_codes)))

    def map_whole(self, f: Callable[[Iterable[T]], Iterable[U]]) -> Query[U]:
        """Call `f` in one task with an iterator over all the records, and give its items."""
        step = bulk.MapPartitions("map_whole", f, releases_gil=False)
        return Query(nodes.MapWhole(self._input(), step))

    # Operators on the query as one sequence.

    def enumerate(self) -> Query[tuple[int, T]]:
        """Give `(position, record)` for each record, counting from 0 over the whole query."""
        return Query(nodes.Enumerate(self._input()))

    def zip(self, other: Query[U]) -> Query[tuple[T, U]]:
        """Pair the records of two queries by position, until the shorter one ends.

        The function of a `map_batches` that follows gets a batch of each query.
        """
        return Query(nodes.Zip(*_inputs(self, other)))

    def concat(self, *others: Query[T]) -> Query[T]:
        """Give these records, and then those of each other query."""
        return Query(nodes.Concat(_inputs(self, *others)))

    def cross(self, other: Query[U]) -> Query[tuple[T, U]]:
        """Give every pair, in the order of `itertools.product`. Each worker gets all of `other`."""
        return Query(nodes.Cross(*_inputs(self, other)))

    def limit(self, n: int) -> Query[T]:
        """Keep the first `n` records. Later work is dropped, with any errors in it."""
        return Query(nodes.Limit(self._input(), _count("limit", n)))

    def skip(self, n: int) -> Query[T]:
        """Keep all but the first `n` records."""
        return Query(nodes.Skip(self._input(), _count("skip", n)))

    def take_while(self, keep: Callable[[T], object]) -> Query[T]:
        """Keep the records before the first for which `keep` is false. Later work is dropped."""
        return Query(nodes.TakeWhile(self._input(), RecordFunction("take_while", keep, truth)))

    def skip_while(self, drop: Callable[[T], object]) -> Query[T]:
        """Drop records as long as `drop` is true for them, and keep all the rest."""
        return Query(nodes.SkipWhile(self._input(), RecordFunction("skip_while", drop, truth)))

    def sliding_window(self, size: int) -> Query[tuple[T, ...]]:
        """Give a tuple for each run of `size` neighbours, even where it spans partitions.

        >>> dryas.range(4).sliding_window(3).collect()
        [(0, 1, 2), (1, 2, 3)]
        """
        return Query(nodes.SlidingWindow(self._input(), _count("sliding_window", size, least=1)))

    def sample(self, fraction: float, *, seed: int = 0) -> Query[T]:
        """Keep each record with the chance `fraction`. Only `seed` and its position decide."""
        if not 0 <= fraction <= 1:
            raise InputError(f"sample needs a fraction from 0 to 1, not {fraction}")
        return Query(nodes.Sample(self._input(), fraction, operator.index(seed)))

    def sort_by(self, key: Callable[[T], Any], *, reverse: bool = False) -> Query[T]:
        """Sort the records by `key(record)`, stably, as `sorted` does. NaN is greatest.

        If `take(n)` or `limit(n)` follows, dryas finds just those records and does not sort all.

        >>> dryas.from_iterable(["bb", "a", "cc"]).sort_by(len, reverse=True).take(2)
        ['bb', 'cc']
        """
        return Query(nodes.Sort(self._input(), RecordFunction("sort_by", key), bool(reverse)))

    # Operators that bring equal keys together. Their order is repeatable, but unspecified.

    def group_by(self, key: Callable[[T], K], *, strategy: Strategy = "auto") -> Query[Group[K, T]]:
        """Give a `Group` for each distinct `key(record)`, in a repeatable but unspecified order.

        `strategy` chooses what moves between workers: "hash", "tree", "hierarchical" or "auto".

        >>> sorted(dryas.range(5).group_by(lambda x: x % 2).map(lambda g: (g.key, g.sum())))
        [(0, 6), (1, 4)]
        """
        strategy = _one_of("strategy", strategy, Strategy)
        return Query(nodes.GroupBy(self._input(), RecordFunction("group_by", key), strategy))

    def count_by(self, key: Callable[[T], K] | None = None) -> Query[tuple[K, int]]:
        """Give `(key, count)` for each distinct key, or without `key` for each distinct record.

        >>> sorted(dryas.from_iterable("abca").count_by())
        [('a', 2), ('b', 1), ('c', 1)]
        """
        groups: Query[Any] = self.group_by(_itself if key is None else key)
        return groups._mapped("count_by", _key_and_count)

    def aggregate_by(
        self, key: Callable[[T], K], aggregator: Aggregator[T, U], *, strategy: Strategy = "auto"
    ) -> Query[tuple[K, U]]:
        """Fold the records of each distinct key with an `Aggregator`, and give `(key, result)`.

        `strategy` is as for `group_by`.

        >>> joined = dryas.Aggregator(str, str.__add__, str.__add__)
        >>> sorted(dryas.from_iterable(["a", "bb", "c"]).aggregate_by(len, joined))
        [(1, 'ac'), (2, 'bb')]
        """
        strategy = _one_of("strategy", strategy, Strategy)
        function = RecordFunction("aggregate_by", key)
        return Query(nodes.AggregateBy(self._input(), function, strategy, checked(aggregator)))

    def join(
        self,
        other: Query[U],
        key: Callable[[T], K],
        other_key: Callable[[U], K] | None = None,
        *,
        how: How = "inner",
    ) -> Query[tuple[T, U]]:
        """Give `(record, other_record)` for each two records with equal keys.

        Args:
            other: The query to match with, which should be the smaller one.
            key: Gives the key of a record of this query. A key of None matches nothing.
            other_key: Gives the key of a record of `other`. By default it is `key`.
            how: "inner" gives only matches. "left", "right" and "outer" also pair None with each
                unmatched record of this query, of `other`, or of both.

        >>> names = dryas.from_iterable([(1, "one")])
        >>> dryas.range(2).join(names, lambda n: n, lambda pair: pair[0], how="left").collect()
        [(0, None), (1, (1, 'one'))]
        """
        return self._joined("join", other, key, other_key, _one_of("how", how, How))

    def group_join(
        self, other: Query[U], key: Callable[[T], K], other_key: Callable[[U], K] | None = None
    ) -> Query[tuple[T, list[U]]]:
        """Give `(record, matches)` for each record, with a list of its matches in `other`.

        The keys are as for `join`. Each list is in the order of `other`, and may be empty.

        >>> sorted(dryas.range(2).group_join(dryas.from_iterable(["a", "b"]), int, len))
        [(0, []), (1, ['a', 'b'])]
        """
        return self._joined("group_join", other, key, other_key, "left")

    def distinct(self, key: Callable[[T], Hashable] | None = None) -> Query[T]:
        """Keep the first record for each distinct key, or without `key` each distinct record."""
        function = None if key is None else RecordFunction("distinct", key)
        return Query(nodes.Distinct(self._input(), function))

    def intersect(self, other: Query[T]) -> Query[T]:
        """Give the distinct records that are also in `other`."""
        return Query(nodes.Intersect(self._input(), _inputs(other)[0]))

    def difference(self, other: Query[T]) -> Query[T]:
        """Give the distinct records that are not in `other`."""
        return Query(nodes.Difference(self._input(), _inputs(other)[0]))

    # Partitioning. Later operators on the same key then move nothing.

    def hash_partition(self, key: Callable[[T], Hashable], n: int) -> Query[T]:
        """Move the records into `n` partitions, with equal keys together and in input order."""
        function = RecordFunction("hash_partition", key)
        return Query(nodes.HashPartition(self._input(), function, check_partitions(n)))

    def range_partition(self, key: Callable[[T], Any], n: int) -> Query[T]:
        """Move the records into `n` partitions of about equal size, by ascending ranges of keys."""
        from dryas.checkpoint.version_1.digests import digest_of

        function = RecordFunction("range_partition", key)
        return Query(nodes.RangePartition(self._input(), function, check_partitions(n), digest_of))

    def partition_by(self, index: Callable[[T], int], n: int) -> Query[T]:
        """Move each record to partition `index(record)`, from 0 to `n - 1`, in input order."""
        function = RecordFunction("partition_by", index)
        return Query(nodes.PartitionBy(self._input(), function, check_partitions(n)))

    def assume_partitioned(self, key: Callable[[T], Hashable]) -> Query[T]:
        """Promise that records with equal keys are in one partition already. It is not checked.

        A grouping by this key then moves nothing. A join does not rely on the promise.
        """
        function = RecordFunction("assume_partitioned", key)
        return Query(nodes.AssumePartitioned(self._input(), function))

    # Keeping data resident.

    def cache(self, *, checkpoint: Path | None = None, checkpoint_key: Any = None) -> Query[T]:
        """Give a query that is computed once, when it is first needed, and is then kept.

        With a `checkpoint` folder each finished partition is saved, and a later run of the same
        query computes only the others. `checkpoint_key` is as for `iterate`.
        """
        if checkpoint is not None:
            from dryas.checkpoint import identity, parts

            saving = identity.saving_of(self._node, checkpoint, checkpoint_key)
            saved = parts.checkpointed(self._input(), saving)
            return Query(Cache(saved, Ticket(), Snapshot().table_of(self._input(), {}), True))
        return self if is_cached(self._node) else Query(Cache(self._input(), Ticket()))

    def uncache(self) -> None:
        """Release what `cache` keeps. That also happens when nothing refers to the query."""
        if isinstance(self._node, Cache):
            self._node.ticket = None

    # Methods that run the query, besides the folds that it shares with a `Group`.

    def count(self) -> int:
        """Run the query, and return the number of records."""
        return int(_executor().fold(self._input(), folds.Count()))

    def any(self, test: Callable[[T], object]) -> bool:
        """Return whether any record passes the test. It stops at the first that does."""
        return bool(self._filtered("any", test).take(1))

    def all(self, test: Callable[[T], object]) -> bool:
        """Return whether every record passes the test. It stops at the first that does not."""
        return not self._mapped("all", test)._filtered("all", operator.not_).take(1)

    def first(self) -> T:
        """Return the first record, or raise `ValueError` if there is none."""
        for record in self.take(1):
            return record
        raise ValueError("first of no records")

    def histogram(self, bins: Any = 10, *, range: Any = None) -> tuple[Any, Any]:
        """Return the counts and the edges that `numpy.histogram` gives for the records.

        Without a `range`, the query runs twice: first to find the least and the greatest value.

        >>> dryas.range(10).histogram(2, range=(0, 8))
        (array([4, 5]), array([0., 4., 8.]))
        """
        if isinstance(bins, str):  # NumPy's estimators need all the values at once
            return np.histogram(self.to_numpy(), bins, range)
        np.histogram_bin_edges([], bins, range)  # refuses bad arguments before any work
        executor, node = _executor(), self._input()
        if range is None and np.ndim(bins) == 0:
            ends = executor.fold(node, Extent())
            np.histogram_bin_edges(ends, bins)  # refuses NaN
            range = (ends.min(), ends.max()) if len(ends) else None
        counts, edges = executor.fold(node, Histogram(bins, range))
        return counts, edges

    def collect(self) -> list[T]:
        """Run the query, and return all its records as a list."""
        with OwnErrors(), closing(_executor().batches(self._input())) as batches:
            return listed(batches)

    def take(self, n: int) -> list[T]:
        """Return a list of the first `n` records. Later work is dropped, with any errors in it."""
        executor, node, n = _executor(), self._input(), _count("take", n)
        with OwnErrors(), closing(executor.blocks_on_demand(node, n)) as blocks:
            first = list(islice(records(chain.from_iterable(blocks)), n))
        executor.snapshot.check()
        return first

    def partitions(self, *, progress: bool = False) -> Iterator[list[T]]:
        """Yield a list of each partition's records in turn. `progress` shows the progress bar."""
        stream = _executor().blocks(self._input(), lazy=True, quiet=not progress)
        with OwnErrors(), closing(stream) as blocks:
            for block in blocks:
                yield list(records(block))

    def __iter__(self) -> Iterator[T]:
        """Stream the records, with only a few partitions in memory at a time."""
        with OwnErrors(), closing(_executor().blocks_on_demand(self._input())) as blocks:
            yield from records(chain.from_iterable(blocks))

    def to_numpy(self) -> Any:
        """Run the query, and return a new array with a row for each record."""
        with OwnErrors(), closing(_executor().batches(self._input())) as batches:
            arrays = list(map(to_array, batches))
        return np.concatenate([each for each in arrays if len(each)] or arrays[:1] or [np.empty(0)])

    def to_arrow(self) -> Any:
        """Return a `pyarrow.Table`. Rows, dicts, dataclasses and named tuples name its columns.

        >>> dryas.range(2).map(lambda x: {"x": x, "half": x / 2}).to_arrow().to_pydict()
        {'x': [0, 1], 'half': [0.0, 0.5]}
        """
        from dryas.plan import outputs

        return outputs.to_arrow(_executor(), self._input())

    def to_pandas(self) -> Any:
        """Return the table of `to_arrow` as a data frame, which may also hold what Arrow cannot."""
        from dryas.plan import outputs

        return outputs.to_pandas(_executor(), self._input())

    # Writers. A path with a suffix is one file; one without is a folder with a file a partition.
    # They load on first use, since most small queries need none.

    def write_text(self, path: Path) -> None:
        """Write `str(record)` on each line.

        For every writer, a path with a suffix is one file, and a path without one is a folder with
        a file for each partition. A suffix such as `.gz` compresses text, CSV and JSON.
        """
        from dryas.formats.writers import Writer
        from dryas.plan import outputs

        outputs.write(_executor(), self._input(), path, Writer())

    def write_csv(self, path: Path, *, escape_formulas: bool = True) -> None:
        """Write a header and a row for each record; with tabs, if the name ends in `.tsv`.

        With `escape_formulas`, text that a spreadsheet would run gets an apostrophe before it.
        """
        from dryas.formats.csv_writer import CsvWriter
        from dryas.plan import outputs

        executor, node = _executor(), self._input()
        delimiter = "\t" if split_name(path)[0] == ".tsv" else ","
        writer = CsvWriter(executor.snapshot.schema_of(node), delimiter, escape_formulas)
        outputs.write(executor, node, path, writer)

    def write_jsonl(self, path: Path) -> None:
        """Write each record as JSON, on a line of its own."""
        from dryas.formats.writers import JsonLinesWriter
        from dryas.plan import outputs

        outputs.write(_executor(), self._input(), path, JsonLinesWriter())

    def write_parquet(self, path: Path, *, partition_by: Sequence[str] = ()) -> None:
        """Write the table that `to_arrow` would give, as Parquet.

        With `partition_by` it is a folder, in which those columns name folders such as `day=1`.
        """
        from dryas.formats.partitioning import PartitionedWriter
        from dryas.formats.writers import ParquetWriter
        from dryas.plan import outputs

        executor, node = _executor(), self._input()
        schema = executor.snapshot.schema_of(node)
        keys = (partition_by,) if isinstance(partition_by, str) else tuple(partition_by)
        writer = PartitionedWriter(schema, keys) if keys else ParquetWriter(schema)
        outputs.write(executor, node, path, writer)

    def write_npy(self, path: Path) -> None:
        """Write the array that `to_numpy` would give, in NumPy's `.npy` format."""
        from dryas.formats.writers import NpyWriter
        from dryas.plan import outputs

        outputs.write(_executor(), self._input(), path, NpyWriter())

    def write_dataset(
        self,
        store: Store,
        name: str,
        *,
        replace: bool = False,
        lease: Duration | None = None,
        allow_pickle: bool = False,
    ) -> None:
        """Write the records to a `Store`, where the dataset appears once it is whole.

        Args:
            store: The store to write to.
            name: The dataset's name.
            replace: Take the place of a dataset of this name, which would otherwise be an error.
            lease: Let the dataset expire after this time, in seconds or as a timedelta.
            allow_pickle: Accept records that Arrow cannot hold, by pickling them.
        """
        from dryas.plan import datasets

        options: Any = {"replace": replace, "lease": lease, "allow_pickle": allow_pickle}
        datasets.write(_executor(), self._input(), store, name, **options)

    def explain(self) -> str:
        """Describe the stages that would run and say which functions compile, without running."""
        return _executor().explain(self._input())

    def __repr__(self) -> str:
        return f"<dryas.Query of {expected_partitions(self._node)} partitions>"

    def _repr_html_(self) -> str:
        from html import escape

        return f"<pre>{escape(self.explain())}</pre>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Query, (self._node,)

    def _input(self) -> Node:
        return resident_if_static(self._node, self._built_in)

    def _mapped(self, name: str, f: Callable[[T], U]) -> Query[U]:
        return Query(nodes.Map(self._input(), narrow.Map(name, f)))

    def _filtered(self, name: str, keep: Callable[[T], object]) -> Query[T]:
        return Query(nodes.Filter(self._input(), narrow.Filter(name, keep)))

    def _joined(self, name: str, other: Query[U], key: Any, other_key: Any, how: How) -> Query[Any]:
        keys = RecordFunction(name, key), RecordFunction(name, other_key or key)
        left, right = _inputs(self, other)
        return Query(nodes.Join(left, right, *keys, how, as_lists=name == "group_join"))

    def _answer(self, request: Request) -> Any:
        name, f, key, option, skip_none = request
        values: Query[Any] = self if f is None or name == "reduce" else self._mapped(name, f)
        if skip_none:
            values = values._filtered("skip_none", lambda value: value is not None)
        if skip_none and key is not None:
            values = values._filtered("skip_none", lambda value: key(value) is not None)
        match name:
            case "count_distinct":
                return values.distinct().count()
            case "median" | "quantile":
                runs = Cache(nodes.MapInBulk(values._input(), SortRuns(name), ()), Ticket())
                return Quantiles(name, option, skip_none).of_runs(partial(_executor().fold, runs))
            case "var" | "std":
                return _executor().fold(values._input(), Variance(name, option, skip_none))
        return _executor().fold(values._input(), fold_of(request))

    def _computed(self) -> Query[T]:
        cached = self.cache()
        _executor().compute(cached._node)
        return cached


def collect(*queries: Query[Any]) -> tuple[list[Any], ...]:
    """Run several queries as one job, and return a list of records for each.

    Work that the queries share is done once.

    >>> squares = dryas.range(4).map(lambda x: x * x)
    >>> dryas.collect(squares.filter(lambda x: x < 2), squares.map(str))
    ([0, 1], ['0', '1', '4', '9'])
    """
    if not queries:
        return ()
    counts = [0] * len(queries)

    def counted(position: int, node: Node) -> Node:
        return nodes.Observe(node, lambda found: counts.__setitem__(position, found.partitions))

    together = nodes.Concat(tuple(starmap(counted, enumerate(_inputs(*queries)))))
    with OwnErrors():
        blocks = iter(list(_executor().blocks(together)))
    return tuple(list(records(chain.from_iterable(islice(blocks, count)))) for count in counts)


def _itself(record: T) -> T:
    return record


def _key_and_count(group: Group[K, Any]) -> tuple[K, int]:
    return group.key, group.count()


def _inputs(*queries: Query[Any]) -> tuple[Node, ...]:
    for each in queries:
        if not isinstance(each, Query):
            raise TypeError(f"expected a Query, not a {type(each).__name__}; use from_iterable")
    return tuple(each._input() for each in queries)


def _sides(sides: Sequence[Query[Any]]) -> tuple[Node, ...]:
    for side in sides:
        if not isinstance(side, Query):
            raise TypeError(f"a side input must be a Query; let the function capture {side!r}")
    return _inputs(*sides)


def _count(name: str, n: int, least: int = 0) -> int:
    if operator.index(n) < least:
        raise InputError(f"{name} needs a count of {least} or more, not {n}")
    return int(n)


def _one_of(name: str, value: T, choices: Any) -> T:
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}")
    return value


def _executor() -> Executor:
    return Executor(current_session())
