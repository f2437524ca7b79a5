import os
import threading
import time

import pytest
from threadpoolctl import threadpool_info

import dryas
from dryas.system.cores import allotted_cores


def where(_):
    time.sleep(0.02)
    blas = {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}
    return os.getpid(), threading.get_ident(), *blas


@pytest.mark.parametrize("isolate", [False, True])
@pytest.mark.parametrize(("workers", "partitions"), [(1, 2), (2, 1), (2, 2)])
def test_threads_fill_the_cores_that_tasks_leave_and_no_more(workers, partitions, isolate):
    with dryas.engine("local", workers=workers, isolate=isolate):
        seen = dryas.range(16, partitions=partitions).map(where, threads=3).partitions()
        by_task = [set(part) for part in seen]
    expected = min(3, max(1, allotted_cores() // min(workers, partitions)))
    assert [len(threads) for threads in by_task] == [expected] * partitions
    assert {blas for threads in by_task for _, _, blas in threads} == {1}
