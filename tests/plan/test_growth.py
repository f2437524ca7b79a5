"""At ten times the size, about ten times the work: counted, since a clock cannot be trusted."""

from functools import reduce

import pytest

import dryas
from dryas.engines.serial import SerialEngine


def at_once(queries):
    return queries[0].concat(*queries[1:])


def in_a_loop(queries):
    return reduce(dryas.Query.concat, queries)


@pytest.mark.parametrize("concat", [at_once, in_a_loop])
def test_an_engine_has_few_edges_to_follow_for_each_input_of_concat(concat, monkeypatch):
    jobs, stream = [], SerialEngine.stream
    monkeypatch.setattr(SerialEngine, "stream", lambda *both: jobs.append(both[1]) or stream(*both))
    inputs = [dryas.range(i, i + 1).map(str) for i in range(1100)]
    with dryas.engine("serial"):
        assert concat(inputs).collect() == list(map(str, range(1100)))
    (job,) = jobs
    assert sum(stage.partitions * len(stage.edges) for stage in job.stages()) < 70 * len(inputs)
    assert sum(stage.partitions for stage in job.stages()) <= 4 * len(inputs)
