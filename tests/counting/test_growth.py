"""What the driver does for ten times the data on ten times the workers. Nothing here is timed."""

import pytest

from tests.counting.stand_ins import GB
from tests.counting.workloads import TASK_BYTES, WORKLOADS, counted

MOST_GROWTH = 20  # the square would be 100


@pytest.mark.parametrize("scheduler", ["cluster", "ranks"])
@pytest.mark.parametrize("name", WORKLOADS)
def test_the_driver_grows_about_as_the_partitions_do(name, scheduler):
    nbytes = (16 if "k-means" in name else 8) * GB  # enough partitions for a tree of sums
    small = counted(WORKLOADS[name], nbytes, scheduler, 10)
    large = counted(WORKLOADS[name], 10 * nbytes, scheduler, 100)
    assert large.driver_bytes < min(MOST_GROWTH * small.driver_bytes, nbytes / 100)
    assert large.driver_messages < MOST_GROWTH * small.driver_messages
    if scheduler == "cluster":
        aligned_inputs = 2 if "PageRank" in name else 1  # a band's edges, and its inbox
        assert large.objects < MOST_GROWTH * small.objects
        assert large.largest_task < 1.1 * TASK_BYTES * aligned_inputs
    else:
        assert large.largest_message < TASK_BYTES
