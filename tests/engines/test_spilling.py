"""Work past the memory limit."""

import os
import threading
from contextlib import closing

import numpy as np
import pytest

from dryas.engines.local import LocalEngine
from dryas.runtime.engine import Settings
from dryas.runtime.events import Spilled
from dryas.runtime.job import Job, Output, Stage
from tests.programs import python


def test_a_large_count_under_a_small_limit():
    source = """
        import dryas
        with dryas.engine(memory="200MB"):
            groups = dryas.range(10**8).group_by(lambda x: x % 3)
            print(sorted(groups.map(lambda g: (g.key, g.count()))))
    """
    assert python(source) == "[(0, 33333334), (1, 33333333), (2, 33333333)]\n"


def test_finished_partitions_spill_while_an_earlier_one_still_runs():
    spills = threading.Semaphore(0)

    def compute(partition, _):
        if partition == 0:
            return Output(all(spills.acquire(timeout=20) for _ in range(7)), 1, 0)
        return Output(np.zeros(1 << 17), 1, 0)

    def listen(event):
        if isinstance(event, Spilled):
            spills.release()

    with closing(LocalEngine(Settings(workers=2, memory=1 << 20, emit=listen))) as engine:
        kept = engine.keep(Job(Stage("uneven", 8, compute, (), releases_gil=True)))
        assert kept.parts[0].value() is True


def test_a_group_larger_than_the_limit_streams_from_disk():
    source = """
        import dryas, tracemalloc
        blobs = dryas.range(2000, partitions=100).map(lambda x: bytes([x % 256]) * 100_000)
        with dryas.engine(workers=1, memory="20MB"):
            tracemalloc.start()
            total = blobs.group_by(len).map(lambda g: [blob[0] for blob in g]).first()
            print(total == [x % 256 for x in range(2000)], tracemalloc.get_traced_memory()[1])
    """
    in_order, peak = python(source).split()
    assert in_order == "True"
    assert int(peak) < 26e6


@pytest.mark.parametrize("work", ["cache()", "sort_by(lambda x: -x)", "group_by(bool).map(list)"])
def test_a_full_disk_gives_a_clear_error_and_leaves_nothing(tmp_path, work):
    source = f"""
        import dryas, resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        try:
            with dryas.engine(memory="1MB"):
                dryas.range(10**6, partitions=4).map(lambda x: x + 1).{work}.count()
        except dryas.EngineError as error:
            print(error)
    """
    assert "point TMPDIR at a larger disk" in python(source, TMPDIR=str(tmp_path))
    assert os.listdir(tmp_path) == []
