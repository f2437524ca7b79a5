import os
import random
import signal
import subprocess
import threading
import time

import pytest

import dryas
from tests.alignments import family, relatives


@pytest.mark.parametrize("options", [{}, {"measure": "kimura"}, {"max_distance": 0.2}])
def test_align_has_the_same_bits_as_on_serial(options):
    sequences = relatives(random.Random(0), 150, 500)
    got = dryas.apps.align(sequences, **options)
    assert got.blocks > 5
    with dryas.engine("serial"):
        assert dryas.apps.align(sequences, **options).values.tobytes() == got.values.tobytes()


def test_a_search_and_clusters_are_the_same_as_on_serial():
    choose = random.Random(0)
    reads = [each for _ in range(30) for each in family(choose, 12, 400, 0.03)]

    def run():
        limits = {"min_coverage": 0.9, "strand": "both"}
        hits = dryas.apps.align(reads, max_distance=0.03, top=2, details=True, **limits)
        found = dryas.apps.cluster(reads, **limits)
        assert hits.blocks > 1
        return hits.values.tobytes(), hits.cigars, found.clusters.tolist(), found.distances.tolist()

    got = run()
    with dryas.engine("serial"):
        assert run() == got


def test_each_commits_what_succeeds(write, tmp_path):
    paths = [write(str(number), f"{number}.txt") for number in range(5)]
    result = dryas.apps.each("grep -v 3 {}", paths, output=tmp_path / "out")
    assert [failure.name for failure in result.failures] == ["3.txt"]
    printed = [
        (tmp_path / "out" / name / "stdout").read_text() for name in os.listdir(tmp_path / "out")
    ]
    assert sorted(printed) == ["0\n", "1\n", "2\n", "4\n"]


def test_pipe_streams_more_than_a_pipe_holds():
    numbers = dryas.range(200_000, partitions=2)
    assert numbers.pipe(["cat"]).collect() == list(map(str, range(200_000)))
    assert numbers.pipe(["head", "-1"]).collect() == ["0", "100000"]
    assert numbers.pipe(["grep", "^199999$"]).collect() == ["199999"]


def test_a_failed_pipe_says_what_the_program_said():
    with pytest.raises(subprocess.CalledProcessError) as caught:
        dryas.range(3).pipe(["sh", "-c", "echo broken >&2; exit 3"]).collect()
    assert (caught.value.returncode, caught.value.__notes__[0]) == (3, "broken")


def test_try_map_costs_one_record_for_an_error_a_crash_or_a_hang():
    def risky(x):
        if x == 2:
            os._exit(7)
        if x == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(600 * (x == 5))
        return 6 // x

    outcomes = dryas.range(7, partitions=2).try_map(risky, timeout=2).collect()
    assert [
        (each.record, type(each.error)) if isinstance(each, dryas.Failure) else each
        for each in outcomes
    ] == [
        *((0, ZeroDivisionError), 6, (2, ChildProcessError), 2),
        *((4, ChildProcessError), (5, TimeoutError), 1),
    ]
    assert "status 7" in str(outcomes[2].error)


def test_try_map_retries(tally):
    outcomes = (
        dryas.range(2, partitions=2)
        .filter(bool)
        .try_map(lambda x: 1 / (len(tally(tally)) >= 3), retries=2)
    )
    assert outcomes.collect() == [1]


def test_per_worker_makes_one_value_a_process_and_it_never_travels():
    made = dryas.per_worker(lambda: (threading.Lock(), os.urandom(8)))
    for query in dryas.range(40).map, dryas.range(40).try_map:
        seen = set(query(lambda _: (os.getpid(), made()[1])).collect())
        assert len(seen) == len(dict(seen)) == len({value for _, value in seen})
