"""At ten times the size, about ten times the work: counted, since a clock cannot be trusted."""

import json
import sys
from collections import namedtuple
from functools import partial, reduce
from itertools import count

import pytest

import dryas
from dryas.engines.serial import SerialEngine


def calls_in(run):
    """Of Python's functions and of C's, once what loads on first use has loaded."""
    run()
    calls = count()
    sys.setprofile(lambda *_: next(calls))
    try:
        run()
    finally:
        sys.setprofile(None)
    return next(calls)


def jobs_of_the_serial_engine(monkeypatch):
    jobs, stream = [], SerialEngine.stream
    monkeypatch.setattr(SerialEngine, "stream", lambda *both: jobs.append(both[1]) or stream(*both))
    return jobs


def at_once(queries):
    return queries[0].concat(*queries[1:])


def in_a_loop(queries):
    return reduce(dryas.Query.concat, queries)


@pytest.mark.parametrize("concat", [at_once, in_a_loop])
def test_an_engine_has_few_edges_to_follow_for_each_input_of_concat(concat, monkeypatch):
    jobs = jobs_of_the_serial_engine(monkeypatch)
    inputs = [dryas.range(i, i + 1).map(str) for i in range(1100)]
    with dryas.engine("serial"):
        assert concat(inputs).collect() == list(map(str, range(1100)))
    (job,) = jobs
    assert sum(stage.partitions * len(stage.edges) for stage in job.stages()) < 90 * len(inputs)
    assert sum(stage.partitions for stage in job.stages()) == 3 * len(inputs)


def wide_file(folder, suffix, columns, rows):
    """Its path, and its rows."""
    names = [f"Gene {i}" for i in range(columns)]
    values = [tuple(range(row, row + columns)) for row in range(rows)]
    if suffix == "csv":
        lines = [",".join(map(str, row)) for row in (names, *values)]
    else:
        lines = [json.dumps(dict(zip(names, row, strict=True))) for row in values]
    (path := folder / f"{columns}.{suffix}").write_text("\n".join(lines))
    return path, values


def test_a_wide_class_is_matched_to_its_columns_in_one_pass(tmp_path):
    def calls(columns):
        path, values = wide_file(tmp_path, "csv", columns, 2)
        genes = namedtuple("Genes", [f"gene_{i}" for i in reversed(range(columns))])
        read = partial(dryas.read_csv, path, schema=genes)
        assert read().collect() == [row[::-1] for row in values]
        return calls_in(lambda: read().count())

    with dryas.engine("serial"):
        assert calls(300) < 12 * calls(30)


@pytest.mark.parametrize(("suffix", "module"), [("csv", "csv_blocks"), ("jsonl", "jsonl")])
def test_more_columns_do_not_make_more_blocks(suffix, module, tmp_path, monkeypatch):
    def blocks(columns):
        path, values = wide_file(tmp_path, suffix, columns, 4)
        size = path.stat().st_size * 1024 // columns // 3
        monkeypatch.setattr(f"dryas.formats.{module}._BLOCK", size)
        scan = getattr(dryas, f"read_{suffix}")(path, partitions=1)._node
        batches = list(scan.read(scan.parts[0]))
        assert [tuple(row.values()) for each in batches for row in each.to_pylist()] == values
        return len(batches)

    assert blocks(2048) <= blocks(1024)


@pytest.mark.parametrize(
    "exchanged",
    [
        lambda q: q.hash_partition(lambda x: x * 7, 32),
        lambda q: q.partition_by(lambda x: x % 32, 32),
        lambda q: q.group_by(lambda x: x * 7).flat_map(list),
        lambda q: q.group_by(lambda x: x * 7, strategy="hash").map(lambda g: g.sum()),
    ],
)
def test_small_batches_go_to_a_consumer_together(exchanged, monkeypatch):
    jobs = jobs_of_the_serial_engine(monkeypatch)
    with dryas.engine("serial"):
        assert sorted(exchanged(dryas.range(32_000, partitions=32)).collect()) == [*range(32_000)]
    producer = jobs[-1].stages()[0]
    batches = (range(at, at + 1000) for at in range(0, 8000, 1000))
    shares = producer.function.function.sink.drain(batches)
    assert len(shares) == producer.splits
    assert sum(map(len, shares.values())) <= 32
