import os
import random
import re
import signal
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from azure.storage.queue import QueueClient

import dryas
from dryas.engines.azure import account
from tests.conftest import new_azure_account
from tests.endings import stop, under_way
from tests.programs import BIN, dryas_command, eventually, python
from tests.slow_link import slow_link


@pytest.fixture(scope="module")
def azure_account():
    with new_azure_account() as connection:
        yield connection


@pytest.fixture
def pool(azure_account):
    """Whatever a test does, it leaves nothing in the account."""
    own = account.Account(uuid.uuid4().hex[:12])
    yield own.pool
    assert [*own.queues.list_queues(own.prefix), *own.blobs.list_containers(own.prefix)] == []


@contextmanager
def worker(pool, *flags):
    command = [BIN / "dryas", "worker", "--pool", pool, "--workers", "1", *flags]
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_worker_killed_in_mid_task_changes_nothing(pool, tmp_path):
    def slow_at_first(x):
        if x == 2 and not os.listdir(tmp_path):
            (tmp_path / "started").touch()
            time.sleep(600)
        return x * x

    def squares():
        with dryas.engine("azure", pool=pool, visibility=2):
            return dryas.range(5).map(slow_at_first).collect()

    with ThreadPoolExecutor(1) as thread:
        with worker(pool):
            result = thread.submit(squares)
            eventually(lambda: os.listdir(tmp_path))
            time.sleep(1.5)
        with worker(pool):
            assert result.result(100) == [0, 1, 4, 9, 16]


def test_a_long_task_stays_hidden_and_a_deadly_one_ends_the_job(pool, tmp_path):
    def long(x):
        (tmp_path / uuid.uuid4().hex).touch()
        time.sleep(5)

    with dryas.engine("azure", pool=pool, workers=2, visibility=2):
        assert (dryas.range(1).map(long).count(), len(os.listdir(tmp_path))) == (1, 1)
        with pytest.raises(dryas.EngineError, match="lost its worker 3 times"):
            dryas.range(1).map(os._exit).count()
        assert dryas.range(5).sum() == 10


def test_messages_may_repeat_and_come_late_or_out_of_order(pool, monkeypatch):
    send, chance = QueueClient.send_message, random.Random(0)

    def unreliably(queue, text, **options):
        send(queue, text, visibility_timeout=chance.choice([0, 1, 2]), **options)
        return send(queue, text, visibility_timeout=chance.choice([0, 0, 1]), **options)

    monkeypatch.setattr(QueueClient, "send_message", unreliably)
    with dryas.engine("azure", pool=pool, workers=2):
        # Too large for a message, and different at every attempt.
        drawn = dryas.range(4).map(lambda _: np.frombuffer(os.urandom(100_000), np.uint8)).cache()
        first = drawn.map(np.sum).collect()
        time.sleep(2.5)
        for _ in range(2):
            assert drawn.partition_by(lambda _: 0, 1).map(np.sum).collect() == first


def test_jobs_that_share_a_worker_stay_apart(pool):
    def job(factor):
        with dryas.engine("azure", pool=pool):
            return dryas.range(6).map(lambda x: x * factor).group_by(bool).map(sum).max()

    with worker(pool), ThreadPoolExecutor(3) as threads:
        assert list(threads.map(job, [1, 2, 3])) == [15, 30, 45]


@pytest.mark.parametrize(("memory", "is_cached"), [("100MB", True), ("1MB", False)])
def test_a_worker_caches_static_partitions_within_its_memory(pool, memory, is_cached):
    with dryas.engine("azure", pool=pool, workers=1, memory=memory):
        static = dryas.range(1).map(lambda _: np.ones(200_000)).cache()
        assert static.map(np.sum).sum() == 200_000
        own = account.Account(pool)
        container = account.Place(own, *own.places()).container
        container.delete_blob(max(container.list_blobs(), key=lambda blob: blob.size).name)
        if is_cached:
            assert static.map(np.sum).sum() == 200_000
        else:
            with pytest.raises(dryas.EngineError, match="BlobNotFound"):
                static.count()


def test_with_no_worker_the_driver_says_so(pool):
    with (
        dryas.engine("azure", pool=pool, patience=7),
        pytest.warns(dryas.DryasWarning, match="no worker is alive"),
        pytest.raises(dryas.EngineError, match=f"dryas worker --pool {pool}"),
    ):
        dryas.range(1).count()


def test_the_next_driver_removes_what_a_killed_one_left(pool):
    own = account.Account(pool)
    (place := account.Place(own, f"{own.prefix}dead")).create()
    place.tasks.set_queue_metadata({"alive": "0"})
    with dryas.engine("azure", pool=pool):
        assert place.name not in own.places()


@pytest.mark.parametrize(
    "key", ["AccountKey=c2VjcmV0", "SharedAccessSignature=sig=c2VjcmV0", "c2VjcmV0"]
)
def test_no_message_shows_a_credential(azure_account, write, key):
    wrong = {account.VARIABLE: re.sub("AccountKey=[^;]*", key, azure_account)}
    for command in ["worker"], ["run", "--engine", "azure", write("", "empty.py")]:
        done = dryas_command(*command, **wrong)
        assert done.returncode in (1, 2)
        assert (account.VARIABLE in done.stderr, "c2VjcmV0" in done.stderr) == (True, False)


def test_a_terminated_driver_removes_its_queues_and_blobs(pool, tmp_path):
    source = (
        f"with dryas.engine('azure', pool={pool!r}, workers=1): dryas.range(1).map(nap).count()"
    )
    with under_way(tmp_path, source) as driver:
        assert account.Account(pool).places()
        assert stop(driver, signal.SIGTERM) == -signal.SIGTERM
        assert not account.Account(pool).places()


def test_blobs_cross_a_link_that_takes_longer_than_the_time_out(pool, azure_account, write):
    """Each of four transfers takes 3 s. The time-out, in the driver and the worker, is 1 s."""
    shorter = "import azure.storage.blob._shared.base_client as sdk; sdk.CONNECTION_TIMEOUT = 1"
    folders = [str(write(shorter, "site/sitecustomize.py").parent), os.getenv("PYTHONPATH", "")]
    source = f"""
        import dryas, random
        captured = random.randbytes(24_000_000)
        with dryas.engine("azure", pool={pool!r}, workers=1):
            print(dryas.range(1).map(lambda _: captured[::-1]).collect() == [captured[::-1]])
    """
    port = re.search(r"BlobEndpoint=http://127.0.0.1:(\d+)", azure_account)[1]
    with slow_link(int(port), bytes_a_second=8_000_000) as slow:
        through = {account.VARIABLE: azure_account.replace(f":{port}/", f":{slow}/")}
        assert python(source, PYTHONPATH=os.pathsep.join(folders), **through) == "True\n"
