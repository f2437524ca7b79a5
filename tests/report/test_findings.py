"""Real runs give the counts. Only sleep, or a log written here, gives a finding its times."""

import os
import time

import numpy as np
import pytest

import dryas
from dryas.report.findings import findings
from dryas.report.run import Lambda, LoggedStage, LoggedTask, Run, read_log
from dryas.system.stopwatches import compiling
from dryas.system.workload import UNTRIED

IDLE = "The workers had little to do"


@pytest.fixture
def found(tmp_path):
    def findings_of(work, **options):
        with dryas.engine(**{"name": "serial", **options}, report=tmp_path / "run.html"):
            work()
        return {each.title: each for each in findings(read_log(tmp_path / "run.events.jsonl"))}

    return findings_of


def test_a_slow_lambda_is_named_with_its_source_line(found):
    query = dryas.range(20).map(lambda x: time.sleep(0.02))
    assert "time.sleep(0.02)" in found(query.count)["A function runs as Python"].code


def test_skew_is_told_from_a_straggler(found):
    def slowly(numbers):
        return [time.sleep(0.5 if n == 77 else 0.002) for n in numbers]

    skewed = dryas.from_partitions([[0], [0], [0] * 200, [0], [0]]).map_partitions(slowly)
    straggling = dryas.range(70, 80).map_partitions(slowly)
    for query, title, partition in (
        (skewed, "A partition is skewed", "Partition 2 "),
        (straggling, "A straggler", "Partition 7 "),
    ):
        by_title = found(query.count)
        assert by_title.keys() - {IDLE} == {title, "A function runs as Python"}
        assert partition in by_title[title].text


def test_retries_spills_and_rounds_are_recorded(found, tmp_path):
    def work():
        mark = tmp_path / "died"
        dryas.range(1).map(lambda x: mark.exists() or (mark.touch(), os._exit(1))).count()
        dryas.from_numpy(np.ones(10**6), partitions=2).cache().count()
        dryas.iterate(lambda x: x / 2 + 1, np.zeros(3), max_rounds=3)

    assert "Workers died" in found(work, name="local", isolate=True, memory="1MB")
    log = read_log(tmp_path / "run.events.jsonl")
    assert 8e6 <= sum(nbytes for _, nbytes in log.spills) < 9e6
    assert [each.change for each in log.loops[0]] == [None, 0.5 / 1.5, 0.25 / 1.75]


def stages_of(query, folder):
    with dryas.engine("serial", report=folder / "run.html"):
        query.count()
    return list(read_log(folder / "run.events.jsonl").stages.values())


def test_a_stage_counts_the_records_of_all_its_inputs(tmp_path):
    left, right = (dryas.range(n).hash_partition(abs, 3) for n in (700, 500))
    for query, step in (left.concat(right), "concat"), (left.join(right, abs, how="outer"), "join"):
        last = [each for each in stages_of(query, tmp_path) if step in each.name][-1]
        assert last.total("records") == 1200, last.name


def test_a_frequent_key_is_found_though_its_records_travel_as_one_list(found):
    groups = dryas.range(300, partitions=3).group_by(lambda n: os.path.join(str(min(n, 50))))
    query = groups.map(lambda group: [time.sleep(0.002) for _ in group])
    by_title = found(query.count)
    assert "received 300 records" in by_title["A function runs as Python"].text
    assert "It has 2" in by_title["A partition is skewed"].text


def test_each_function_counts_the_records_that_reached_it(tmp_path):
    numbers = dryas.from_numpy(np.arange(9000), partitions=3)
    (stage,) = stages_of(numbers.filter(lambda n: n < 3).map(lambda n: n + 1), tmp_path)
    verdicts = [each.verdict for each in stage.lambdas]
    assert verdicts == ["compiled for 9,000 records", f"Python ({UNTRIED})"]


def test_a_trial_of_steps_leaves_no_rest_too_short_for_array_operations(tmp_path):
    numbers = dryas.from_numpy(np.arange(203), partitions=1)  # the first trial takes 200
    (stage,) = stages_of(numbers.filter(lambda n: n < 3).map(lambda n: n + 1), tmp_path)
    assert stage.lambdas[0].verdict == "compiled for 203 records"


def test_a_fused_function_claims_no_records_that_a_filter_dropped(tmp_path, compiling_at_once):
    def halvings(n):
        return len([each for each in range(20) if n >> each])

    (stage,) = stages_of(dryas.range(900, partitions=1).filter(halvings).map(halvings), tmp_path)
    assert [each.verdict for each in stage.lambdas] == [
        "compiled for 900 records",
        "compiled, in one loop with the functions before it",
    ]


def test_compiling_makes_no_straggler(found):
    def pause(numbers):
        with compiling:
            return [time.sleep(0.5 if n == 7 else 0) for n in numbers]

    by_title = found(dryas.range(10).map_partitions(pause).count)
    assert "A straggler" not in by_title
    assert any("Compiling took" in each.text for each in by_title.values())


def run_of(*stages):
    """Each stage is its functions, its seconds and their parts, in one task of 1,000 records."""
    run = Run({}, workers=2)
    for number, (functions, seconds, parts) in enumerate(stages):
        span = run.seconds, run.seconds + seconds
        run.tasks.append(task := LoggedTask(number, 1, "a", *span, 1000, *[0] * 7, **parts))
        run.stages[number] = LoggedStage(number, "read → sum", True, functions, 1, tasks=[task])
        run.jobs, run.seconds = [(0, span[1])], span[1]
    return run


def test_any_long_stage_is_named_with_its_records_and_short_ones_are_not():
    compiled = Lambda("map(f)", UNTRIED, "", compiled=1000)
    first, second = findings(run_of(([], 0.5, {}), ([compiled], 7.5, {}), ([], 2, {})))
    assert [first.title, second.title] == [f"Stage {n} takes much of the time" for n in (2, 3)]
    assert "7.5 s, 75% of the run. It received 1,000 records in 1 partition." in first.text
    assert "only one worker" in first.text


def test_python_is_not_blamed_for_a_slow_reader_or_for_a_few_records():
    for obstacle, parts in ("it calls print()", {"reading": 9}), (UNTRIED, {}):
        functions = [Lambda("filter(f)", UNTRIED, "", 1000), Lambda("map(g)", obstacle, "")]
        (finding,) = findings(run_of((functions, 10, parts)))
        assert finding.title == "Stage 1 takes much of the time"
        assert ("Reading its input took 90%" in finding.text) == bool(parts)


def test_work_in_the_driver_during_a_query_is_found(found):
    def read_slowly():
        for _ in dryas.range(4).partitions():
            time.sleep(0.2)

    assert "taking in results" in found(read_slowly)[IDLE].text
